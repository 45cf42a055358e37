package web

import (
	"html/template"
	"net/http"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"github.com/draingate/draingate/docs"
	"github.com/draingate/draingate/policy"
)

// manualLink leads to a page of the manual, which this server does not have.
var manualLink = regexp.MustCompile(`\[([^\]]*)\]\([^):]*\)`)

// serveRule shows a rule's entry in the manual.
func serveRule(w http.ResponseWriter, r *http.Request) {
	for _, entry := range docs.Rules() {
		if string(entry.Rule) != r.URL.Query().Get("name") {
			continue
		}
		var text strings.Builder
		markdown := goldmark.New(goldmark.WithExtensions(extension.Table))
		_ = markdown.Convert([]byte(manualLink.ReplaceAllString(entry.Text, "$1")), &text) // a Builder takes everything
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = templates.ExecuteTemplate(w, "rule.html", struct { // the visitor has gone
			Rule policy.Rule
			Text template.HTML
		}{entry.Rule, template.HTML(text.String())})
		return
	}
	http.Error(w, "There is no such rule.", http.StatusNotFound)
}
