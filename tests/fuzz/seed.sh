#!/bin/sh
# Makes corpus/TARGET from the project's examples and tests, and corpus/words from the parsers' keywords.
set -eu
cd "$(dirname "$0")"
crates=../../crates
import=$crates/kitbag-import/tests
for target in targets/*.rs; do mkdir -p "corpus/$(basename "$target" .rs)"; done

# strings TARGET/NAME HEAD FILE...: a seed for each long string in the Rust files, with HEAD before it.
strings() {
    name=$1 head=$2
    shift 2
    NAME=$name HEAD=$head perl -0777 -ne '
        while (/r(#+)"(.*?)"\1|"((?:[^"\\]|\\.)*)"/gs) {
            my $text = $2 // $3 =~ s/\\n/\n/gr =~ s/\\r/\r/gr =~ s/\\(.)/$1/gr;
            next if length $text < 20;
            open my $file, ">", "corpus/$ENV{NAME}-" . ++$count or die $!;
            print $file $ENV{HEAD} =~ s/\\n/\n/gr, $text;
        }' "$@"
}

cp "$import"/samples/* ../../docs/examples/* corpus/toolbox
strings toolbox/test '' "$import"/it/reading.rs "$import"/it/errors.rs "$import"/it/writing.rs

strings openapi/whole '' "$import"/it/openapi/*.rs
strings openapi/body 'openapi: 3.1.0\n' "$import"/it/openapi/*.rs
for version in 'swagger: 2.0' 'openapi: 3.0.3'; do
    strings "openapi/${version%:*}" "$version"'\npaths:\n /u/{id}:\n  post: ' "$import"/it/openapi/*.rs
done
strings openapi/schema 'openapi: 3.0.3\npaths:\n /:\n  post:\n   parameters:\n   - name: a\n     in: query\n     schema: ' \
    "$import"/it/openapi/schemas.rs

cp "$import/it/graphql/library.graphql" corpus/graphql
strings graphql/test '' "$import"/it/graphql/*.rs
printf 'type Query { a(n: [Int!] = [1]): Query, b: ID }\0query Q($n: [Int!] = [2]) { a(n: $n) { ...F } } fragment F on Query { b }' \
    > corpus/graphql/operations

cp "$crates"/kitbag-cli/tests/it/installing/configs/* corpus/clients
strings clients/test '' "$import"/it/clients.rs

strings streams/test z "$crates"/kitbag-wire/tests/it/*.rs "$crates"/kitbag-net/tests/it/sse.rs

printf '%s' '{"$defs":{"a":{"type":"array"},"b":{"properties":{"b":{"$ref":"#/$defs/b"}},"required":["b"]}},
"anyOf":[{"$ref":"#/$defs/b"},{"allOf":[{"properties":{"a":{"$ref":"#/$defs/a"},"c":{"$ref":"#/anyOf/0"}}}]}]}' \
    > corpus/patterns/schema
printf '%s' '{"type":"object","properties":{"a":{"$ref":"#/definitions/a~1b"}},"definitions":{"a/b":true}}' > corpus/patterns/root
printf 'file:///{+path}/{a}{/b*}{?c,d}\0file:///x/y/z/1?c=2' > corpus/patterns/uri
printf '%s' '--n={count} {{a}} {secret:TOKEN} {}' > corpus/patterns/template

grep -rhoE '"[-$#/A-Za-z_.+]{2,30}"' "$crates"/kitbag-import/src "$crates"/kitbag-core/src/portable \
    "$crates"/kitbag-core/src/definition "$crates"/kitbag-wire/src | sort -u > corpus/words
