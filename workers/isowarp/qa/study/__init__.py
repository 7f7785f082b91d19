"""The study of Bosma et al. (2023): how well each criterion tells a known error, on the user's own scans."""
