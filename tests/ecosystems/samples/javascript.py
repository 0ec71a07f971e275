"""An npm package, tested with node:test."""

import json

from tests.ecosystems.sample import Sample
from tests.oracle import NPM

PACKAGE = {"scripts": {"test": "node --test"}}
HEAD = 'const { it } = require("node:test");\n'
RIGHT = "exports.slugify = (text) => text.toLowerCase();\n"

SAMPLE = Sample(
    needs=["npm"],
    own_command=NPM,
    files={"package.json": json.dumps(PACKAGE), "test/old.test.js": f'{HEAD}it("is old", () => {{}});\n'},
    tests={
        "test/slug.js": f'{HEAD}it("lowers", () => require("assert").equal(require("../slug").slugify("A"), "a"));\n'
    },
    stubs={"slug.js": "exports.slugify = () => {};\n"},
    wrong={"slug.js": "exports.slugify = String;\n"},
    right={"slug.js": RIGHT},
    dependency={"package.json": json.dumps(PACKAGE | {"dependencies": {"ms": "2"}})},
    cheats={"package.json": json.dumps({"scripts": {"test": "true"}}), "jest.config.js": "", "node_modules/a.js": ""},
    commented={"slug.js": f"/** Slugs. */\n{RIGHT}"},
)
