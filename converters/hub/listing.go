package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

const (
	maxPageSize = 64 << 20
	maxPages    = 1000
	// cachedPatience bounds the wait for the hub when the cache could answer instead.
	cachedPatience = 10 * time.Second
)

var nextLinkPattern = regexp.MustCompile(`<([^>]*)>[^<]*\brel="?next\b`)

// A file is an entry of a listing whose name and digest are safe to use in paths.
type file struct {
	name, address string
	// digest is the SHA-256 of an LFS file or the Git SHA-1 of any other, and names the blob.
	digest string
	size   int64
}

// locate returns a revision's commit and wanted files. When the cache stands in for the hub, there are no files.
func (c *Client) locate(ctx context.Context, id ID, wanted func(string) bool) (commit string, files []file, err error) {
	if !id.valid() {
		return "", nil, errors.New("not of the form org/name@revision")
	}
	cached, err := c.cache(id).find(id.Revision, wanted)
	switch {
	case err != nil:
		return "", nil, err
	case c.Offline && cached == "":
		return "", nil, fmt.Errorf("not in the cache at %s, and HF_HUB_OFFLINE forbids downloading it", c.CacheDir)
	case c.Offline:
		return cached, nil, nil
	}
	attempts := maxAttempts
	if cached != "" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, cachedPatience, errCutShort)
		defer cancel()
		attempts = 1
	}
	if commit, err = c.resolve(ctx, attempts, id); err == nil {
		files, err = c.list(ctx, attempts, id.Repo, commit, wanted)
	}
	switch {
	case !isTransient(err):
		return commit, files, err
	case cached != "":
		return cached, nil, nil
	}
	return "", nil, fmt.Errorf("the hub cannot be reached, and the cache at %s has no copy: %w", c.CacheDir, err)
}

func (c *Client) resolve(ctx context.Context, attempts int, id ID) (string, error) {
	var model struct{ SHA string }
	if _, err := c.getJSON(ctx, attempts, c.endpoint()+"/api/models/"+id.Repo+"/revision/"+url.PathEscape(id.Revision), &model); err != nil {
		return "", err
	}
	if !sha1Pattern.MatchString(model.SHA) {
		return "", errors.New("the hub answered without a valid commit: check HF_ENDPOINT")
	}
	return model.SHA, nil
}

func (c *Client) list(ctx context.Context, attempts int, repo, commit string, wanted func(string) bool) (files []file, err error) {
	address := c.endpoint() + "/api/models/" + repo + "/tree/" + commit
	for pages := 0; address != ""; pages++ {
		if pages == maxPages {
			return nil, fmt.Errorf("the list of files goes on beyond %d pages", maxPages)
		}
		var entries []struct {
			Type, Path, OID string
			Size            int64
			LFS             *struct{ OID string }
		}
		if address, err = c.getJSON(ctx, attempts, address, &entries); err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.Type != "file" || !wanted(entry.Path) {
				continue
			}
			digest, pattern := entry.OID, sha1Pattern
			if entry.LFS != nil {
				digest, pattern = entry.LFS.OID, sha256Pattern
			}
			// The hub lists a gated model to anyone, but with stars for digests.
			if strings.HasPrefix(digest, "***") {
				return nil, errGated
			}
			if !isPlainName(entry.Path) || !pattern.MatchString(digest) || entry.Size < 0 {
				return nil, fmt.Errorf("the hub lists %q with an unsafe name, digest or size", c.redact(entry.Path))
			}
			source := c.endpoint() + "/" + repo + "/resolve/" + commit + "/" + url.PathEscape(entry.Path)
			files = append(files, file{entry.Path, source, digest, entry.Size})
		}
	}
	if len(files) == 0 {
		return nil, errors.New("the top folder of this repository holds none of a checkpoint's files")
	}
	return files, nil
}

// getJSON returns the address of the next page, if there is one.
func (c *Client) getJSON(ctx context.Context, attempts int, address string, value any) (next string, err error) {
	err = c.retry(ctx, attempts, func() (int64, error) {
		return 0, c.get(ctx, address, "", func(response *http.Response) error {
			data, err := io.ReadAll(io.LimitReader(response.Body, maxPageSize))
			if err != nil {
				return err
			}
			if err := json.Unmarshal(data, value); err != nil {
				return fmt.Errorf("the answer is not a hub's, so check HF_ENDPOINT and any proxy: %w", err)
			}
			next, err = nextPage(address, response)
			return err
		})
	})
	return next, err
}

// nextPage refuses a link to another host: following it would leak the token, and dropping it would lose files.
func nextPage(address string, response *http.Response) (string, error) {
	link := nextLinkPattern.FindStringSubmatch(strings.Join(response.Header.Values("Link"), ","))
	if link == nil {
		return "", nil
	}
	asked, askedErr := url.Parse(address)
	next, err := response.Request.URL.Parse(link[1])
	if askedErr != nil || err != nil || !sameOrigin(asked, next) {
		return "", errors.New("the list of files continues on another host: check HF_ENDPOINT")
	}
	return next.String(), nil
}
