package provision

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"fountain/client"
	"fountain/internal/eventlog"
	"fountain/internal/fault"
)

const (
	headTimeout = time.Minute
	// maxRefs bounds a server's list of references, which can have a line for every pull request.
	maxRefs = 256 << 20
)

var (
	fullCommit  = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	shortCommit = regexp.MustCompile(`^[0-9a-f]{7,39}$`)
	symbolicRef = regexp.MustCompile(`\bsymref=HEAD:(refs/\S+)`)
)

// head is what a repository's ref means now.
type head struct {
	// ref is a full name, "commit" when only that is known, or "empty" for a repository without commits.
	ref    string
	commit string
}

var emptyRepository = head{ref: "empty", commit: "empty"}

// findHeads asks every repository's server, so no launch starts on stale code or
// with a token that has been revoked. A failure is the clone stage's.
func (b *build) findHeads(ctx context.Context, a *access) ([]head, error) {
	if len(b.repositories) == 0 {
		return nil, nil
	}
	web := b.clientFor(a)
	defer web.CloseIdleConnections()
	heads := make([]head, len(b.repositories))
	var lookups errgroup.Group
	lookups.SetLimit(16)
	for i, r := range b.repositories {
		lookups.Go(func() (err error) {
			heads[i], err = findHead(ctx, web, a, r)
			if err != nil && !fault.Is(err, fault.Dependency) {
				heads[i], err = findHead(ctx, web, a, r)
			}
			if err != nil {
				return failure(stageClone, "Cloning %s failed: %s", displayURL(r.URL), a.redactor().Mask(err.Error()))
			}
			return nil
		})
	}
	err := lookups.Wait()
	if err == nil || ctx.Err() != nil {
		return heads, ctx.Err()
	}
	started := eventlog.NewStage(stageClone, eventlog.Started, eventlog.Payload{"count": len(heads)})
	return nil, errors.Join(err, b.Report(started, failureEvent(stageClone, err)))
}

// findHead's error is a fault if the server gave a definite answer.
func findHead(ctx context.Context, web *http.Client, a *access, r client.Repository) (head, error) {
	if _, held := a.values[r.SecretKey]; r.SecretKey != "" && !held {
		return head{}, failure(stageClone, "its secret_key names %s, which is in neither the environment nor the vault.", r.SecretKey)
	}
	if commit := strings.ToLower(r.Ref); fullCommit.MatchString(commit) {
		return head{ref: "commit", commit: commit}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, headTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(displayURL(r.URL), "/")+"/info/refs?service=git-upload-pack", nil)
	if err != nil {
		return head{}, err
	}
	request.Header.Set("User-Agent", "git/fountain") // some servers answer only git
	address, err := url.Parse(r.URL)
	if err != nil {
		return head{}, err
	}
	if r.SecretKey != "" {
		request.SetBasicAuth(gitUser(address), strings.Trim(a.kit.Env[r.SecretKey], "\r\n"))
	} else if address.User != nil {
		request.SetBasicAuth(address.User.Username(), "")
	}
	response, err := web.Do(request)
	if err != nil {
		return head{}, fmt.Errorf("%s cannot be reached (%w). The conversation's egress log has the reason; a limited environment must have it in allowed_hosts",
			address.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusOK:
		return readHead(io.LimitReader(response.Body, maxRefs), r.Ref)
	case status >= 500 || status == http.StatusTooManyRequests:
		return head{}, fmt.Errorf("the server answered %d", status)
	case r.SecretKey == "":
		return head{}, failure(stageClone, "the server answered %d. Check the URL; a private repository needs a secret_key.", status)
	case slices.Contains(a.kit.BrokeredKeys, r.SecretKey):
		return head{}, failure(stageClone, "the server answered %d. Check the URL, that %s may read the repository, and that it has a binding for %s.", status, r.SecretKey, address.Host)
	default:
		return head{}, failure(stageClone, "the server answered %d. Check the URL, and that %s may read the repository.", status, r.SecretKey)
	}
}

// readHead finds ref in the advertisement of git's smart HTTP protocol. That lists
// HEAD and then branches before tags, so a branch wins, as it does in git clone.
func readHead(advertisement io.Reader, ref string) (head, error) {
	wanted := []string{cmp.Or(ref, "HEAD"), "refs/heads/" + ref, "refs/tags/" + ref, "refs/" + ref}
	lines, hasRefs := bufio.NewReader(advertisement), false
	for flushes := 0; flushes < 2; {
		line, err := readPacket(lines)
		if err != nil {
			return head{}, err
		}
		if line == "" {
			flushes++
		}
		entry, capabilities, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\x00")
		commit, name, _ := strings.Cut(entry, " ")
		if !fullCommit.MatchString(commit) || name == "capabilities^{}" {
			continue
		}
		if hasRefs = true; !slices.Contains(wanted, name) {
			continue
		}
		if target := symbolicRef.FindStringSubmatch(capabilities); name == "HEAD" && target != nil {
			name = target[1]
		} else if name == "HEAD" {
			name = "commit"
		}
		return head{ref: name, commit: commit}, nil
	}
	switch {
	case ref == "" && !hasRefs:
		return emptyRepository, nil
	case ref == "":
		return head{}, failure(stageClone, "it has no default branch. Name one in ref.")
	case shortCommit.MatchString(ref):
		return head{ref: "commit", commit: ref}, nil
	}
	return head{}, failure(stageClone, "it has no branch or tag named %q.", ref)
}

// readPacket returns one pkt-line, or "" for a flush.
func readPacket(r io.Reader) (string, error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return "", fmt.Errorf("its list of branches was cut short: %w", err)
	}
	size, err := strconv.ParseUint(string(header[:]), 16, 16)
	if err != nil {
		return "", failure(stageClone, "the address does not answer as a git repository does.")
	}
	line := make([]byte, max(size, 4)-4)
	_, err = io.ReadFull(r, line)
	return string(line), err
}

func gitUser(address *url.URL) string { return cmp.Or(address.User.Username(), "x-access-token") }

// displayURL leaves out the user, which some people make their token.
func displayURL(text string) string {
	address, err := url.Parse(text)
	if err != nil {
		return "a repository"
	}
	address.User = nil
	return address.String()
}
