package gate

import (
	"bytes"
	"strings"
	"time"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	"github.com/draingate/draingate/policy"
)

// Command is a writer's "/drain-check" in a comment.
type Command struct {
	// Comment is the comment's ID.
	Comment int64
	Author  string
	// Verb is in lower case, and empty for a bare "/drain-check". Args is the rest of its line.
	Verb, Args string
	At         time.Time
	Edited     bool
}

// Reply answers a command with a reaction, and perhaps a comment.
type Reply struct {
	Comment int64 `json:"comment"`
	Refused bool  `json:"refused,omitempty"`
	// Text comes before the list of commands, or of attempts, if one is to be shown.
	Text    policy.Text `json:"text,omitempty"`
	Help    bool        `json:"help,omitempty"`
	History bool        `json:"history,omitempty"`
}

// Accept acknowledges the command without a comment.
func (c Command) Accept() Reply { return Reply{Comment: c.Comment} }

// Refuse says why the command was not run.
func (c Command) Refuse(why policy.Text) Reply {
	return Reply{Comment: c.Comment, Refused: true, Text: why}
}

// Help answers "help", or a command that has no meaning where it was given.
func (c Command) Help() Reply {
	if c.Verb == "help" {
		return Reply{Comment: c.Comment, Help: true}
	}
	return Reply{Comment: c.Comment, Refused: true, Text: "That is not a command here. These are:", Help: true}
}

const commandName = "/drain-check"

var markdown = goldmark.DefaultParser()

// ParseCommand finds the first line of a paragraph that starts with the command.
// One that is quoted, hidden or shown as code is only a mention.
func ParseCommand(body string) (verb, args string, found bool) {
	if !strings.Contains(strings.ToLower(body), commandName) {
		return "", "", false
	}
	source := []byte(strings.TrimSpace(body))
	for _, line := range prose(markdown.Parse(text.NewReader(source))) {
		// A line that follows a list item with no blank line between is parsed into that item, but was typed on its own.
		start := bytes.LastIndexByte(source[:line.Start], '\n') + 1
		if name, rest := cutWord(string(source[start:line.Stop])); strings.EqualFold(name, commandName) {
			verb, args = cutWord(rest)
			return strings.ToLower(verb), args, true
		}
	}
	return "", "", false
}

// prose lists the lines that are neither code, HTML nor a quotation.
func prose(document ast.Node) (lines []text.Segment) {
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // the visitor never fails
		switch node.(type) {
		case *ast.Blockquote:
			return ast.WalkSkipChildren, nil
		case *ast.Paragraph, *ast.TextBlock, *ast.Heading:
			if entering {
				lines = append(lines, shown(node)...)
			}
			return ast.WalkSkipChildren, nil
		}
		return ast.WalkContinue, nil
	})
	return lines
}

// shown lists the lines of a block that begin with plain text, and so not inside a code span or an HTML comment.
func shown(block ast.Node) (lines []text.Segment) {
	starts := map[int]bool{}
	for child := block.FirstChild(); child != nil; child = child.NextSibling() {
		if words, plain := child.(*ast.Text); plain {
			starts[words.Segment.Start] = true
		}
	}
	for i := range block.Lines().Len() {
		if line := block.Lines().At(i); starts[line.Start] {
			lines = append(lines, line)
		}
	}
	return lines
}

func cutWord(line string) (word, rest string) {
	line = strings.TrimSpace(line)
	if i := strings.IndexFunc(line, unicode.IsSpace); i >= 0 {
		return line[:i], strings.TrimSpace(line[i:])
	}
	return line, ""
}
