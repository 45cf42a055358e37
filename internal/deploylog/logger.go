package deploylog

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// This file reads what loggers put around a message: logrus, zap and klog, as text or as JSON.

// field is the name that a line gives under a key, as in node=a, "node": "a" or "Node":{"name":"a"}.
func field(text, key string) string {
	for rest, tries := text, 0; tries < 20; tries++ {
		before, after, found := strings.Cut(rest, key)
		if !found {
			break
		}
		rest = after
		quoted := strings.HasSuffix(before, `"`)
		if !quoted && before != "" && !strings.HasSuffix(before, " ") {
			continue
		}
		value := strings.TrimLeft(after, `\"`)
		if value == "" || value[0] != '=' && (value[0] != ':' || !quoted || len(value) == len(after)) {
			continue
		}
		value = strings.TrimPrefix(value[1:], " ")
		value = strings.TrimPrefix(strings.TrimPrefix(value, `{"name":`), " ")
		if name, _, _ := holeAfter(value, "{node}"); name != "" {
			return name
		}
	}
	return ""
}

func nodeField(text string) string {
	if !strings.Contains(text, "ode") {
		return ""
	}
	return cmp.Or(field(text, "node"), field(text, "Node"), field(text, "nodeName"))
}

// untimed is a line of logrus's without its time. kured logs the retries of a drain this way.
func untimed(text string) string {
	if strings.HasPrefix(text, `time="`) {
		return text[strings.IndexByte(text, ' ')+1:]
	}
	return text
}

// level is what a line's opening says of it: 'E' for an error, 'W' for a warning, 'I' for less, or 0.
func level(text string) byte {
	var openings []string
	said := byte('E')
	switch first := text[0]; {
	case len(text) > len("E0102 15:") && text[5] == ' ' && text[8] == ':' && text[1]-'0' < 2 && text[4]-'0' < 10: // klog
		if first == 'I' || first == 'W' {
			return 'I' // it warns of failed drains
		}
		return 'E'
	case first == 'e', first == 'E':
		openings = []string{"error", "Error", "ERRO"}
	case first == 'f', first == 'F', first == 'p':
		openings = []string{"fatal", "Fatal", "FATA", "FAIL", "panic:"}
	case first == 'W', first == 'w':
		openings, said = []string{"Warning", "WARN", "warning"}, 'W'
	case first == 'I', first == 'D':
		openings, said = []string{"INFO", "DEBU"}, 'I'
	case strings.HasPrefix(text, "⚠"):
		return 'W'
	case first >= 0x80:
		openings = []string{"✗", "❌", "✘"}
	}
	for _, opening := range openings {
		if strings.HasPrefix(text, opening) {
			return said
		}
	}
	return 0
}

var loggedTime = regexp.MustCompile(`(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d:\d\d:\d\d(?:\.\d+)?)(Z|[+-]\d\d:\d\d)?` +
	`|\b[IWEF](\d{4} \d\d:\d\d:\d\d\.\d+)|"ts": ?(\d{10})(\d{3})?\b`)

// timeIn is a logger's own timestamp, or zero. klog's has no year, so it serves only to measure by.
func timeIn(text string) (t time.Time) {
	const within = 100 // a later one is part of the message
	switch m := loggedTime.FindStringSubmatch(text[:min(len(text), within)]); {
	case m == nil:
	case m[1] != "":
		t, _ = time.Parse(time.RFC3339Nano, m[1]+"-"+m[2]+"-"+m[3]+"T"+m[4]+cmp.Or(m[5], "Z"))
	case m[6] != "":
		t, _ = time.Parse("0102 15:04:05.999999", m[6])
	default:
		millis, _ := strconv.ParseInt(m[7]+cmp.Or(m[8], "000"), 10, 64)
		t = time.UnixMilli(millis)
	}
	return t.UTC()
}

// The rollers' own advice is to force the drain, which a report must not pass on.
var advice = regexp.MustCompile(`; raise spec\.cluster\.talos\.drainTimeout.*| \(use --force to override\)`)

// quotable is a line as a report may quote it. Of a JSON line, that is its message and its error.
func quotable(text string) string {
	var record struct {
		Message    string `json:"msg"`
		Long       string `json:"message"`
		Terraform  string `json:"@message"`
		Log        string `json:"log"`
		Error      string `json:"error"`
		Err        string `json:"err"`
		Diagnostic struct {
			Detail string `json:"detail"`
		} `json:"diagnostic"`
	}
	if json.Unmarshal([]byte(text), &record) == nil {
		said := cmp.Or(record.Message, record.Long, record.Terraform, record.Log) + ": " +
			cmp.Or(record.Error, record.Err, record.Diagnostic.Detail)
		text = cmp.Or(strings.Trim(strings.Join(strings.Fields(said), " "), ": "), text)
	}
	return keep(advice.ReplaceAllString(text, ""))
}
