package reconcile

import (
	"context"

	"fmt"

	"strings"
	"unicode"

	"github.com/draingate/draingate/internal/gh"
	"github.com/draingate/draingate/internal/report"
)

// command is a "/drain-check" in a comment.
type command struct {
	gh.Comment
	// verb is in lower case, and empty for a bare "/drain-check". args is the rest of its line.
	verb, args string
}

// parseCommand finds the first line that starts with the command. One that is quoted, hidden or shown as code is only a mention.
func parseCommand(comment gh.Comment) (command, bool) {
	if comment.Mine {
		return command{}, false
	}
	var fence string
	var hidden bool
	for line := range strings.Lines(strings.TrimSpace(comment.Body)) {
		text := strings.TrimSpace(line)
		switch {
		case fence != "":
			if strings.HasPrefix(text, fence) {
				fence = ""
			}
		case hidden || strings.HasPrefix(text, "<!--"):
			hidden = !strings.Contains(text, "-->")
		case strings.HasPrefix(line, "    "), strings.HasPrefix(line, "\t"):
		case strings.HasPrefix(text, "```"), strings.HasPrefix(text, "~~~"):
			fence = text[:len(text)-len(strings.TrimLeft(text, text[:1]))]
		default:
			if name, rest := cutWord(text); strings.EqualFold(name, "/drain-check") {
				verb, args := cutWord(rest)
				return command{comment, strings.ToLower(verb), args}, true
			}
		}
	}
	return command{}, false
}

func cutWord(text string) (word, rest string) {
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], strings.TrimSpace(text[i:])
	}
	return text, ""
}

// commands returns the writers' commands that came after a comment, and the ID to pass as after next time.
// Anyone else's get no answer at all, so that they cannot make the bot write.
func commands(ctx context.Context, s site, comments []gh.Comment, after int64) (found []command, last int64, err error) {
	last = after
	writes := map[string]bool{}
	for _, comment := range comments {
		c, isCommand := parseCommand(comment)
		if !isCommand || comment.ID <= after {
			continue
		}
		if _, asked := writes[c.Author]; !asked {
			if writes[c.Author], err = s.github.CanWrite(ctx, c.Author); err != nil {
				return nil, after, err
			}
		}
		if last = comment.ID; writes[c.Author] {
			found = append(found, c)
		}
	}
	return found, last, nil
}

// answer acknowledges a command, and replies unless reply is empty. Repeating it adds nothing.
func (r *Reconciler) answer(ctx context.Context, s site, c command, reaction gh.Reaction, reply string) error {
	err := r.unlessRefused(ctx, s.github.React(ctx, c.ID, reaction))
	if err == nil && reply != "" {
		_, err = s.github.PublishComment(ctx, c.Number, gh.Draft{Key: fmt.Sprint("reply-", c.ID), Body: reply, CreateOnly: true})
	}
	return r.unlessRefused(ctx, err)
}

// notUnderstood replies to a command that has no meaning where it was given.
func (r *Reconciler) notUnderstood(ctx context.Context, s site, c command) error {
	return r.answer(ctx, s, c, gh.Confused, report.Help("That is not a command here. These are:"))
}
