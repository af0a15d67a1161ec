- id: pleach-migrate
  name: removed Kubernetes APIs
  description: Give the target in args, as in [--to, "1.34"]. pleach must be on PATH.
  entry: pleach migrate
  language: system
  files: \.(ya?ml|json)$
  require_serial: true
