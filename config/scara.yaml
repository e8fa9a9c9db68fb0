urdf: scara
effort: {gain: 1}
stiffness: [60000, 30000, 400000, 3000]
stiffness_is_illustrative: true
