# Save as .github/workflows/gate.yml, and put gate.sh and gate.json in your repository's root.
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
        run: sh gate.sh model.onnx holdout.csv gate.json
        env:
          GENSCORE_URL: ${{ vars.GENSCORE_URL }}
          GENSCORE_TOKEN: ${{ secrets.GENSCORE_TOKEN }}
      - name: Show the report
        if: ${{ !cancelled() && hashFiles('report.md') != '' }}
        run: cat report.md >> "$GITHUB_STEP_SUMMARY"
