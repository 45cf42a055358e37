package k8s

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

// usualYAML is what must not be left to the library.
var usualYAML = []string{
	"", "# nothing\n",
	"a: 1\nb:\n- x\n- k: v\n  l:\n  - - 1\n    - 2\n-\nc:\nd: {}\ne: []\n",
	"a:\n  - b: yes  # no\n    c: 0644\n\n  # gap\n  - 1e3\n  - -1\n  - .5\n  - ~\n  - 0x1F\n",
	"uid: 833d6857-f595-5f99-878a-366beefa2f17\nip: 10.0.0.1\ncpu: 100m\nat: 2026-12-01T08:00:00Z\nday: 2026-12-01\n",
	"args:\n- --flag=a:b#c\n- :8080\n- -v\nimage: registry.example/web:1.2\n",
	"message: ReplicaSet \"web\" has\n  successfully - progressed.\nreason: Done\n",
	"a: 'it''s: long\n  and folded'\nb: \"tab\\there \\\n  \\ on\"\n\"y\": \"\"\n",
	"a: |\n  {\"k\": 1}\n\n    # deeper\n\nb: |-\n  x\n# c\nc: 1\n",
	"f:spec:\n  .: {}\n  k:{\"name\":\"web\"}:\n    f:image: {}\n",
	"{\n  apiVersion: \"v1\",\n  items: [{\n    n1: 1, # one\n    \"b\": [true, null,],\n  }],\n}\n",
}

// agree fails if the scanner accepts what the library refuses or reads otherwise.
func agree(t interface{ Fatalf(string, ...any) }, text string) (scanned bool) {
	got, scanned := scanYAML(text + "\n")
	if !scanned {
		return false
	}
	want, err := yaml.YAMLToJSONStrict([]byte(text + "\n"))
	var a, b any
	if err != nil || json.Unmarshal(got, &a) != nil || json.Unmarshal(want, &b) != nil || !reflect.DeepEqual(a, b) {
		t.Fatalf("%q\nscanned as %s\nbut is     %s %v", text, got, want, err)
	}
	return true
}

func TestUsualYAMLIsScanned(t *testing.T) {
	for _, text := range usualYAML {
		if !agree(t, text) {
			t.Errorf("%q was left to the library", text)
		}
	}
}

func TestTheScannerAgreesWithTheLibrary(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"\n", "\n", "\n ", "\n  ", "\n    ", " ", "a", "b: ", "c:", "d:\n", "- ", "-", ": ", "#", " #", "'", `"`, `\`, "|", "|-\n  ", "|\n ",
		"[", "]", "{", "}", ",", "?", "0", "1", "_", ".", "e", "x", "+", "no", "null", "\t", "&", "*", "<<", "---", "é",
	})
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			agree(t, strings.Join(rapid.SliceOfN(pieces, 1, 12).Draw(t, "text"), ""))
		}
	})
}

func FuzzScanYAML(f *testing.F) {
	for _, text := range usualYAML {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// The scanner keeps control characters as text, where the library refuses them or breaks the line.
		if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\t' }) {
			scanYAML(text + "\n")
			return
		}
		agree(t, text)
	})
}
