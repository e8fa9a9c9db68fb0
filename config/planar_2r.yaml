urdf: planar_2r
effort: {gain: 1}
stiffness: [100, 50]
stiffness_is_illustrative: true
