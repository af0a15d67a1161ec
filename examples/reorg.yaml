# A change of one word to examples/acme. `pleach plan -f examples/reorg.yaml` shows what it does.
apiVersion: v1
kind: Namespace
metadata:
  name: finance
  annotations:
    pleach.dev/parent: engineering
