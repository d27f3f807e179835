#!/bin/sh
# Exits 0 only if the model passes. Leaves evaluation.json, report.md and report.xml in the current folder.
# Needs curl, jq, GENSCORE_URL and, if the service asks for one, GENSCORE_TOKEN.
set -eu
[ $# -eq 3 ] || { echo 'Usage: gate.sh MODEL HOLDOUT OPTIONS' >&2; exit 2; }
GENSCORE_URL=${GENSCORE_URL%/}

call() {
    curl --silent --show-error ${GENSCORE_TOKEN:+--oauth2-bearer "$GENSCORE_TOKEN"} "$@"
}

rm -f evaluation.json report.md report.xml
call "$GENSCORE_URL/v1/gate" -F "model=@$1" -F "holdout=@$2" -F "options=@$3" --output evaluation.json

# On a pass the answer is the evaluation; otherwise it is a problem, which may hold one.
jq --raw-output '.report.summary // "\(.detail) \(.hint)"' evaluation.json
id=$(jq --raw-output '.id // .evaluation.id // empty' evaluation.json)
if [ -n "$id" ]; then
    for report in report.md report.xml; do
        call --fail "$GENSCORE_URL/v1/evaluations/$id/$report" --output "$report" || true
    done
fi

# curl --fail alone would take a proxy's redirect or sign-in page for a pass.
[ "$(jq --raw-output .report.gate.verdict evaluation.json)" = pass ]
