package main

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the README's examples")

var (
	example = regexp.MustCompile(`(?s)(<!-- from the demo -->\n).*?(<!-- end -->)`)
	// An example stops short of its detail, and loses the markers and the links into the stand-in.
	detail   = regexp.MustCompile(`(?s)\n#+ (Timeout chain|Drain times)\n.*`)
	marker   = regexp.MustCompile(`<!--.*?-->`)
	ruleLink = regexp.MustCompile(`https://[^)]*/(docs/rules\.md)`)
	hubLink  = regexp.MustCompile(`\[([^\]]*)\]\(http[^)]*\)`)
)

// wantInReadme checks that the README's examples are the demo's own comments.
func wantInReadme(t *testing.T, comments ...string) {
	t.Helper()
	const path = "../../README.md"
	have, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want := example.ReplaceAllStringFunc(string(have), func(old string) string {
		text := marker.ReplaceAllString(detail.ReplaceAllString(comments[0], ""), "")
		text = hubLink.ReplaceAllString(ruleLink.ReplaceAllString(text, "$1"), "$1")
		comments = comments[1:]
		quoted := strings.ReplaceAll("> "+strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n> "), "> \n", ">\n")
		ends := example.FindStringSubmatch(old)
		return ends[1] + quoted + "\n" + ends[2]
	})
	if len(comments) > 0 {
		t.Errorf("the README has no place for %d of the comments", len(comments))
	}
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(string(have), want); diff != "" {
		t.Errorf("the README is out of date; run go test ./cmd/demo -update\n%s", diff)
	}
}
