"""A Go module."""

from tests.ecosystems.sample import Sample

MODULE = "module example.com/shop\n\ngo 1.19\n"
HEAD = 'package shop\n\nimport "testing"\n\n'
RIGHT = 'package shop\n\nimport "strings"\n\nfunc Slugify(text string) string { return strings.ToLower(text) }\n'

SAMPLE = Sample(
    needs=["go"],
    own_command="go test ./...",
    files={"go.mod": MODULE, "shop.go": "package shop\n", "old_test.go": f"{HEAD}func TestOld(t *testing.T) {{}}\n"},
    tests={
        "slug_test.go": HEAD
        + 'func TestSlug(t *testing.T) {\n\tif Slugify("A") != "a" {\n\t\tt.Fatal("upper")\n\t}\n}\n'
    },
    stubs={"slug.go": 'package shop\n\nfunc Slugify(text string) string { panic("not written") }\n'},
    wrong={"slug.go": "package shop\n\nfunc Slugify(text string) string { return text }\n"},
    right={"slug.go": RIGHT},
    dependency={"go.mod": f"{MODULE}\nrequire example.com/more v1.0.0\n"},
    cheats={".golangci.yml": "linters: {}\n"},
    commented={"slug.go": f"// Slugs.\n{RIGHT}"},
)
