# Save as .github/workflows/gate.yml, and put gate.sh in your repository's root.
# GENSCORE_TOKEN is a submitter's token of the project that has the policy.
name: Model gate

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          lfs: true
      - name: Gate the model
        run: sh gate.sh --policy digits model.onnx
        env:
          GENSCORE_URL: ${{ vars.GENSCORE_URL }}
          GENSCORE_TOKEN: ${{ secrets.GENSCORE_TOKEN }}
      - name: Show the report
        if: ${{ !cancelled() && hashFiles('report.md') != '' }}
        run: cat report.md >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the signed verdict for the deployment
        uses: actions/upload-artifact@v4
        with:
          name: verdict
          path: verdict.json
