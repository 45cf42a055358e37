package prerequisite

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/draingate/draingate/policy/cluster"
)

// relabels finds the functions that can copy a value into a label that would be shown.
var relabels = regexp.MustCompile(`(?i)\b(count_values|label_replace|label_join)\b`)

// OfSeries is the result of a query that returned series with these labels.
func OfSeries(check cluster.Check, series []map[string]string) cluster.Result {
	result := cluster.Result{Failing: len(series)}
	if relabels.MatchString(check.PromQL) {
		return result
	}
	var names []string
	for _, labels := range series {
		parts := []string{
			cmp.Or(labels["alertname"], labels["__name__"]),
			labels["namespace"],
			cmp.Or(labels["pod"], labels["node"], labels["name"], labels["instance"], labels["job"]),
		}
		if name := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "/"); name != "" {
			names = append(names, strings.ToValidUTF8(name[:min(len(name), 200)], ""))
		}
	}
	result.Names = firstNames(names)
	return result
}
