package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

const maxRedirects = 10

var (
	errTooManyRedirects = errors.New("too many redirects")
	queryPattern        = regexp.MustCompile(`\?[^\s"]+`)
)

// get hands a 200 or 206 response to read. byteRange is the value of a Range header, or empty.
func (c *Client) get(ctx context.Context, address, byteRange string, read func(*http.Response) error) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || request.URL.Host == "" || (request.URL.Scheme != "http" && request.URL.Scheme != "https") {
		return errors.New("the hub's address is not an http or https URL: check HF_ENDPOINT")
	}
	request.Header.Set("User-Agent", "blvq")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if byteRange != "" {
		request.Header.Set("Range", byteRange)
	}
	timeout := cmp.Or(c.StallTimeout, defaultStallTimeout)
	stall := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("no data for %s (HF_HUB_DOWNLOAD_TIMEOUT)", timeout)) })
	response, err := (&http.Client{CheckRedirect: checkRedirect}).Do(request) //nolint:bodyclose // closed as body, below
	stall.Stop()
	if errors.Is(err, errTooManyRedirects) {
		return errTooManyRedirects
	} else if err != nil {
		return c.networkError(ctx, err)
	}
	body := response.Body
	defer func() { err = errors.Join(err, body.Close()) }()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusPartialContent {
		return c.statusError(response)
	}
	response.Body = io.NopCloser(readerFunc(func(p []byte) (int, error) {
		// Only time spent waiting for the server counts as a stall, not time spent on the disk.
		stall.Reset(timeout)
		n, err := body.Read(p)
		stall.Stop()
		if err != nil && !errors.Is(err, io.EOF) {
			err = c.networkError(ctx, err)
		}
		return n, err
	}))
	return read(response)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// checkRedirect is stricter than net/http, which passes credentials to subdomains, other ports and plain HTTP.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return errTooManyRedirects
	}
	next.Header.Del("Referer")
	for _, earlier := range via {
		if !sameOrigin(earlier.URL, next.URL) {
			next.Header.Del("Authorization")
		}
	}
	return nil
}

func sameOrigin(a, b *url.URL) bool {
	defaultPort := map[string]string{"http": "80", "https": "443"}[a.Scheme]
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) &&
		cmp.Or(a.Port(), defaultPort) == cmp.Or(b.Port(), defaultPort)
}

// networkError keeps only cleaned text, since net/http quotes URLs whole and a signed one is a credential.
func (c *Client) networkError(ctx context.Context, err error) error {
	return &transientError{error: errors.New(c.redact(cmp.Or(context.Cause(ctx), err).Error()))}
}

// redact takes the token and any URL's query out of text that a server has had a say in.
func (c *Client) redact(text string) string {
	if c.Token != "" {
		text = strings.ReplaceAll(text, c.Token, "***")
	}
	return queryPattern.ReplaceAllString(text, "")
}
