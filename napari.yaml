name: napari-dti-uncertainty
display_name: DTI uncertainty
categories: [Measurement, Visualization]
contributions:
  commands:
    - id: napari-dti-uncertainty.read
      title: Open a diffusion scan, an anatomical image, a mask, a saved analysis or a study
      python_name: dti_uncertainty.viewer.hooks:get_reader
    - id: napari-dti-uncertainty.write_image
      title: Save a map as NIfTI
      python_name: dti_uncertainty.viewer.hooks:write_layer
    - id: napari-dti-uncertainty.write_labels
      title: Save labels as NIfTI
      python_name: dti_uncertainty.viewer.hooks:write_layer
    - id: napari-dti-uncertainty.heart
      title: Open the synthetic heart
      python_name: dti_uncertainty.viewer.hooks:heart_sample
    - id: napari-dti-uncertainty.body
      title: Open the synthetic body
      python_name: dti_uncertainty.viewer.hooks:body_sample
    - id: napari-dti-uncertainty.trace
      title: Open the synthetic trace scan
      python_name: dti_uncertainty.viewer.hooks:trace_sample
    - id: napari-dti-uncertainty.load
      title: Load a diffusion scan
      python_name: dti_uncertainty.widgets.load:LoadWidget
    - id: napari-dti-uncertainty.bootstrap
      title: Analyse a heart, or get error bars for a region or a point
      python_name: dti_uncertainty.widgets.bootstrap:BootstrapWidget
    - id: napari-dti-uncertainty.bias
      title: Predict ADC bias
      python_name: dti_uncertainty.widgets.bias:BiasWidget
  readers:
    - command: napari-dti-uncertainty.read
      filename_patterns: ["*.nii", "*.nii.gz", "*.nrrd", "*.nhdr", "*.mgz", "*.mgh", "*.dcm", "*.ima", "*.par", "*.rec", "*analysis.json", "*.csv", "*.tsv", "*.xlsx", "*cohort.json"]
      accepts_directories: true
  writers:
    - command: napari-dti-uncertainty.write_image
      layer_types: [image]
      filename_extensions: [.nii.gz, .nii]
      display_name: NIfTI in the scan's space
    - command: napari-dti-uncertainty.write_labels
      layer_types: [labels]
      filename_extensions: [.nii.gz, .nii]
      display_name: NIfTI in the scan's space
  sample_data:
    - command: napari-dti-uncertainty.heart
      key: heart
      display_name: Heart (synthetic)
    - command: napari-dti-uncertainty.body
      key: body
      display_name: Body (synthetic)
    - command: napari-dti-uncertainty.trace
      key: trace
      display_name: Trace scan (synthetic)
  widgets:
    - command: napari-dti-uncertainty.load
      display_name: Load
      tabify: true
    - command: napari-dti-uncertainty.bootstrap
      display_name: Heart and error bars
      tabify: true
    - command: napari-dti-uncertainty.bias
      display_name: ADC bias
      tabify: true
