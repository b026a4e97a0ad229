format_version: 2.0.0
parameter_files: [parameters.tsv]
model_files:
  adaptation: {location: model.xml, language: sbml}
condition_files: [conditions.tsv]
experiment_files: [experiments.tsv]
observable_files: []
measurement_files: []
