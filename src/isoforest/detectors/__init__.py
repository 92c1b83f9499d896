"""The detectors other than the forest. Import them from `isoforest` itself."""
