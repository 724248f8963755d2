package team

import (
	"slices"
	"strings"
	"unicode"

	"fountain/client"
)

var fillers = []string{"the", "a", "an", "our", "my"}

// resolve returns the one teammate that a query means, or up to three that it could mean.
func resolve(mates []client.Teammate, query string) []client.Teammate {
	query = strings.ToLower(strings.TrimSpace(query))
	for _, name := range []func(client.Teammate) string{
		func(m client.Teammate) string { return m.AgentID },
		func(m client.Teammate) string { return m.Name },
		func(m client.Teammate) string { return m.Agent.Name },
	} {
		if exact := slices.DeleteFunc(slices.Clone(mates), func(m client.Teammate) bool { return !strings.EqualFold(name(m), query) }); len(exact) > 0 {
			return exact
		}
	}
	scores := map[string]int{}
	for _, mate := range mates {
		scores[mate.AgentID] = score(mate, query)
	}
	found := slices.DeleteFunc(slices.Clone(mates), func(m client.Teammate) bool { return scores[m.AgentID] == 0 })
	slices.SortStableFunc(found, func(a, b client.Teammate) int { return scores[b.AgentID] - scores[a.AgentID] })
	if len(found) > 1 && scores[found[0].AgentID] >= 2*scores[found[1].AgentID] {
		return found[:1]
	}
	return found[:min(len(found), 3)]
}

func score(mate client.Teammate, query string) (points int) {
	names, about := strings.ToLower(mate.Name+" "+mate.Agent.Name), strings.ToLower(mate.Agent.Description)
	if query != "" && strings.Contains(names, query) {
		points = 10
	}
	for word := range strings.FieldsFuncSeq(query, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }) {
		switch {
		case slices.Contains(fillers, word):
		case strings.Contains(names, word):
			points += 4
		case strings.Contains(about, word):
			points++
		}
	}
	return points
}
