"""napari without Qt: layers from results, marks from layers, and the hooks of the manifest."""
