"""The gate's file formats: policy, RFCs, signatures, keys and commit messages."""
