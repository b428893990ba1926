"""The features that the cascade's trees split on. stages.py assembles each stage's table from the other modules.

Model files refer to features by name. A name and its definition, with every number in it, are therefore fixed: changing
either invalidates the trained models. A number in a name is a Gaussian σ in millimetres, while the filters take σ in
voxels.
"""
