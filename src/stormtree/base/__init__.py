"""What every other package needs: errors, settings, kernels, stored formats and addresses."""
