# For .github/workflows of the repository that holds your manifests, here in the folder cluster.
# It shows each pull request's plan, and fails if something would be refused or is risky.
name: plan
on:
  pull_request:
    paths: ["cluster/**"]
permissions:
  contents: read
  pull-requests: write
jobs:
  plan:
    # A runner that has pleach on PATH.
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
        with: {path: new}
      - uses: actions/checkout@v4
        with: {path: old, ref: "${{ github.base_ref }}"}
      # With a kubeconfig that may read the cluster, put --ignore-rights in the place of --offline.
      - run: pleach plan -f new/cluster --against old/cluster --offline --fail-on risky -o markdown > plan.md
      - if: ${{ !cancelled() }}
        run: test ! -s plan.md || gh pr comment "$NUMBER" --body-file plan.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.number }}
