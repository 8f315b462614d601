# Delphes with its own Pythia 8. Only `rarefind simulate` and its tests need it.
name: rarefind-delphes
channels:
  - conda-forge
  - nodefaults
dependencies:
  - delphes=3.5.1
  - pythia8=8.312
