package core

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/net/html/charset"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/glob"
	"github.com/mcpgateway/mcp-gateway/internal/httpclient"
	"github.com/mcpgateway/mcp-gateway/internal/safefetch"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/upstream"
	"github.com/mcpgateway/mcp-gateway/upstream/builtin/content"
	"github.com/mcpgateway/mcp-gateway/upstream/tool"
)

const fetchTimeout = 30 * time.Second

// Fetcher serves httpGet. It checks the name of each host, and safefetch the address.
type Fetcher struct {
	hosts   []string
	limit   string
	client  *http.Client
	guarded http.RoundTripper
}

// NewFetcher returns httpGet's guarded client, for another pack's tools.
func NewFetcher(cfg config.Pack) *Fetcher { return newFetcher(cfg, safefetch.Options{}) }

// newFetcher takes the resolver and dialer from network, and sets its other fields.
func newFetcher(cfg config.Pack, network safefetch.Options) *Fetcher {
	// Anyone may own a name under a wildcard, so only an exact host may be private.
	network.Allow = slices.DeleteFunc(slices.Clone(cfg.AllowedHosts), func(host string) bool {
		return strings.HasPrefix(host, "*")
	})
	network.MaxBody = int64(cfg.MaxBodySize)
	network.Timeout = fetchTimeout
	client := safefetch.New(network)
	f := &Fetcher{
		hosts:   cfg.AllowedHosts,
		limit:   humanize.IBytes(uint64(cfg.MaxBodySize)),
		client:  client,
		guarded: client.Transport,
	}
	client.Transport = f
	return f
}

func (f *Fetcher) tool() upstream.Offer {
	description := fmt.Sprintf("Fetch a URL with GET and return its body, of up to %s. Allowed hosts: %s.",
		f.limit, strings.Join(f.hosts, ", "))
	return tool.Must(tool.Spec{Name: "httpGet", Description: description, ReadOnly: true}, f.get)
}

// RoundTrip sees the first request and every redirect.
func (f *Fetcher) RoundTrip(r *http.Request) (*http.Response, error) {
	if !slices.ContainsFunc(f.hosts, func(pattern string) bool { return matches(pattern, r.URL) }) {
		return nil, fmt.Errorf("%.200q is not among the allowed hosts: %s", r.URL.Host, strings.Join(f.hosts, ", "))
	}
	return f.guarded.RoundTrip(r)
}

type fetchInput struct {
	URL    string `json:"url"`
	Accept string `json:"accept,omitempty" jsonschema:"the Accept header, such as application/json"`
}

func (f *Fetcher) get(ctx context.Context, _ *upstream.Call, in fetchInput) (*wire.Value, error) {
	body, from, err := f.fetch(ctx, in, decoded)
	if err != nil {
		return nil, err
	}
	return wire.ToolResult(content.Block(from.Redacted(), body)), nil
}

// Download returns the body at a URL, byte for byte.
func (f *Fetcher) Download(ctx context.Context, address string) ([]byte, error) {
	body, _, err := f.fetch(ctx, fetchInput{URL: address}, func(r *http.Response) io.Reader { return r.Body })
	return body, err
}

// fetch returns the body of a success as bodyOf reads it, and the URL that it came from after any redirects.
func (f *Fetcher) fetch(ctx context.Context, in fetchInput, bodyOf func(*http.Response) io.Reader) ([]byte, *url.URL, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, in.URL, nil)
	if err != nil || request.URL.Host == "" || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return nil, nil, errors.New("the url is not an http or https URL")
	}
	if in.Accept != "" {
		request.Header.Set("Accept", in.Accept)
	}
	response, err := f.client.Do(request)
	if err != nil {
		return nil, nil, errors.Unwrap(err) // without the URL, which the caller knows
	}
	defer response.Body.Close()
	body, err := io.ReadAll(bodyOf(response))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, nil, fmt.Errorf("the body is over the limit of %s (max_body_size)", f.limit)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("reading the body: %w", err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		text, _ := content.Text(body)
		return nil, nil, fmt.Errorf("HTTP %d %s: %.2000s", response.StatusCode, http.StatusText(response.StatusCode), text)
	}
	return body, response.Request.URL, nil
}

// decoded returns the body as UTF-8, if the response names another character set.
func decoded(response *http.Response) io.Reader {
	_, parameters, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if encoding, name := charset.Lookup(parameters["charset"]); encoding != nil && name != "utf-8" {
		return encoding.NewDecoder().Reader(response.Body)
	}
	return response.Body
}

// matches reports whether u is at a pattern's host, and at its port if it has one.
func matches(pattern string, u *url.URL) bool {
	if host, port, err := net.SplitHostPort(pattern); err == nil {
		if !strings.HasSuffix(httpclient.Address(u), ":"+port) {
			return false
		}
		pattern = host
	}
	return glob.Match(pattern, strings.ToLower(u.Hostname()))
}
