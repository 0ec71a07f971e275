"""A Rust crate, with a doctest and a test inside its source."""

from tests.ecosystems.sample import Sample

CRATE = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
OLD = "/// ```\n/// shop::old();\n/// ```\npub fn old() {}\n\n#[test]\nfn inside() {\n    old();\n}\n"


def library(body):
    return {"src/lib.rs": f"pub fn slugify(text: &str) -> String {{\n    {body}\n}}\n\n{OLD}"}


SAMPLE = Sample(
    needs=["cargo"],
    own_command="cargo test",
    files={"Cargo.toml": CRATE, "src/lib.rs": OLD, "tests/old.rs": "#[test]\nfn old() {}\n"},
    tests={"tests/slug.rs": '#[test]\nfn slugifies() {\n    assert_eq!(shop::slugify("A"), "a");\n}\n'},
    stubs={"src/lib.rs": "pub fn slugify(_: &str) -> String {\n    todo!()\n}\n"},
    wrong=library("text.to_owned()"),
    right=library("text.to_lowercase()"),
    dependency={"Cargo.toml": f'{CRATE}[dependencies]\nmore = "1"\n'},
    cheats={"Cargo.toml": f'{CRATE}[[test]]\nname = "slug"\nharness = false\n', ".cargo/config.toml": ""},
    commented=library("text.to_lowercase() // Slugs."),
)
