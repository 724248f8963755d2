package egress

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var gitFetchPath = regexp.MustCompile(`^/([\w.-]+/[\w.-]+)\.git/(info/refs|git-upload-pack)$`)

// prepareSkillFetch lets git fetch, and do nothing else with, a repository that the agent names in
// its skills. A limited network therefore need not allow GitHub, where anything could be pushed.
func (g *Gateway) prepareSkillFetch(x *exchange, r *http.Request, rules *rules, _ destination) (http.RoundTripper, error) {
	match := gitFetchPath.FindStringSubmatch(r.URL.Path)
	listed := match != nil && slices.ContainsFunc(rules.skillSources, func(source string) bool {
		return strings.HasPrefix(strings.TrimSuffix(source, ".git")+"/", match[1]+"/")
	})
	if !listed || r.URL.RawQuery != "" && r.URL.RawQuery != "service=git-upload-pack" {
		return nil, denial("only the repositories of the agent's skills can be fetched here")
	}
	address, err := url.Parse(strings.TrimRight(g.options.GitHubURL, "/") + r.URL.RequestURI())
	if err != nil {
		return nil, err
	}
	r.URL = address
	// git tries without a credential first, so a stale token does not break a public repository.
	_, _, challenged := r.BasicAuth()
	if r.Header.Del("Authorization"); challenged && rules.githubToken != "" {
		r.SetBasicAuth(githubUser, rules.githubToken)
		x.mask = maskOf(rules.githubToken)
	}
	return g.trusted, nil
}
