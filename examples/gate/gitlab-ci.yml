# Add to .gitlab-ci.yml, and put gate.sh and gate.json in your repository's root.
# Set GENSCORE_URL and a masked GENSCORE_TOKEN under Settings > CI/CD > Variables.
model-gate:
  stage: test
  image: alpine:3
  before_script:
    - apk add --no-cache curl jq
  script:
    - sh gate.sh model.onnx holdout.csv gate.json
  artifacts:
    when: always
    paths:
      - evaluation.json
      - report.md
    reports:
      junit: report.xml
