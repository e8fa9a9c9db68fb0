"""Pictures of what the API computes: reports, the explorer and RViz markers."""
