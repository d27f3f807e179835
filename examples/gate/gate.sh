#!/bin/sh
# Exits 0 only if the model passes. Leaves evaluation.json, report.md and report.xml in the current folder.
# A pass under a policy also leaves its signed verdict, verdict.json.
# Needs curl, jq, GENSCORE_URL and, if the service asks for one, GENSCORE_TOKEN.
set -eu

# From here on, "$@" holds the form's parts, as curl's arguments.
if [ $# -ge 3 ] && [ "$1" = --policy ]; then
    route=/v1/policies/$2/gate attestation=verdict.json
    rm -f "$attestation"
    shift 2
    for file; do
        [ -f "$file" ] || { echo "$file is not a file. Name each of the model's files." >&2; exit 2; }
        set -- "$@" -F "model=@$file"
        shift
    done
elif [ $# -eq 3 ]; then
    route=/v1/gate attestation=
    set -- -F "model=@$1" -F "holdout=@$2" -F "options=@$3"
else
    echo 'Usage: gate.sh --policy NAME MODEL_FILE...  or  gate.sh MODEL HOLDOUT OPTIONS' >&2
    exit 2
fi
GENSCORE_URL=${GENSCORE_URL%/}

call() {
    curl --silent --show-error ${GENSCORE_TOKEN:+--oauth2-bearer "$GENSCORE_TOKEN"} "$@"
}

# A proxy may cut a request off after a minute while the evaluation runs on. Sent again with the same key, the request
# waits for that evaluation instead of starting another.
key=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
for try in $(seq 100); do
    rm -f evaluation.json report.md report.xml
    status=$(call "$GENSCORE_URL$route" -H "Idempotency-Key: $key" "$@" \
        --output evaluation.json --write-out '%{http_code}') || status="curl error $?"
    case $status in
        408 | 429 | 502 | 503 | 504 | 524) ;;
        'curl error '18 | 'curl error '28 | 'curl error '5[256] | 'curl error '92) ;;  # the connection broke
        'curl error 7') [ "$try" -gt 1 ] || exit 1 ;;  # nothing listens: a restart, if it has answered before
        'curl error '*) exit 1 ;;
        *) break ;;
    esac
    echo "No verdict on try $try ($status)." >&2
    sleep 2
done

# On a pass the answer is the evaluation; otherwise it is a problem, which may hold one.
jq --raw-output '.report.summary // "\(.detail) \(.hint)"' evaluation.json
id=$(jq --raw-output '.id // .evaluation.id // empty' evaluation.json)
if [ -n "$id" ]; then
    for report in report.md report.xml; do
        call --fail "$GENSCORE_URL/v1/evaluations/$id/$report" --output "$report" || true
    done
fi

# curl --fail alone would take a proxy's redirect or sign-in page for a pass.
[ "$(jq --raw-output .report.gate.verdict evaluation.json)" = pass ] || exit 1

if [ -n "$attestation" ]; then
    if ! call --fail --retry 5 "$GENSCORE_URL/v1/evaluations/$id/attestation" --output "$attestation" ||
        [ -z "$(jq --raw-output '.dsseEnvelope.payload // empty' "$attestation")" ]; then
        rm -f "$attestation"
        echo 'The model passed, but its signed verdict could not be fetched.' >&2
        exit 1
    fi
fi
