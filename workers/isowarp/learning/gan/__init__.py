"""LDDMM-GAN (Ramon et al. 2021): a network predicts the velocity that LDDMM would optimise."""
