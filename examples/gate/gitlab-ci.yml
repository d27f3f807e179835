# Add to .gitlab-ci.yml, and put gate.sh in your repository's root.
# Set GENSCORE_URL and a masked GENSCORE_TOKEN under Settings > CI/CD > Variables.
# The token is a submitter's, of the project that has the policy.
model-gate:
  stage: test
  image: alpine:3
  before_script:
    - apk add --no-cache curl jq
  script:
    - sh gate.sh --policy digits model.onnx
  artifacts:
    when: always
    paths:
      - evaluation.json
      - report.md
      - verdict.json
    reports:
      junit: report.xml
