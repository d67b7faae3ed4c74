package openapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/httpclient"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
	"github.com/mcpgateway/mcp-gateway/internal/wholefile"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

const fetchTimeout = time.Minute

// source is where a document comes from.
type source struct {
	name string   // for messages, so without credentials
	url  *url.URL // nil for a file
}

// readSource returns the text of the server's document.
func (s *server) readSource(ctx context.Context) (from source, text []byte, err error) {
	if file := s.config.HTTPTools.DocumentFile; file != "" {
		text, err = readFile(file)
		return source{name: file}, text, err
	}
	from.url, err = url.Parse(s.config.HTTPTools.DocumentURL)
	if err != nil {
		return source{name: "openapi"}, nil, errors.New("it is not a URL")
	}
	from.name = origin(from.url) + from.url.EscapedPath()
	text, err = s.fetch(ctx, from.url)
	return from, text, err
}

func readFile(path string) ([]byte, error) {
	text, err := wholefile.Read(path, config.MaxDocument+1)
	if err != nil {
		return nil, errors.Unwrap(err) // the path is named already
	}
	return readAtMost(bytes.NewReader(text), config.MaxDocument)
}

func (s *server) fetch(ctx context.Context, location *url.URL) ([]byte, error) {
	cfg := s.config
	// The headers and the certificate are the API's, and a document is often published elsewhere.
	if api, err := url.Parse(cfg.URL); err != nil || cfg.URL != "" && !weburl.SameOrigin(api, location) {
		cfg.Headers = nil
		cfg.ClientCert = config.TLS{}
	}
	cfg.URL = location.String()
	host, err := s.newService(cfg)
	if err != nil {
		return nil, err
	}
	defer host.client.Close()
	host.maxResponse = config.MaxDocument
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	accept := wire.Header{Name: "Accept", Value: "application/json, application/yaml, */*"}
	got, err := host.send(ctx, httpclient.Request{
		Harmless: true,
		Method:   http.MethodGet,
		Target:   escapeLoose(location.RequestURI()),
		Headers:  append(host.cookieHeader(nil), accept),
	}, nil)
	switch {
	case err != nil:
		return nil, err
	case got.status != http.StatusOK:
		return nil, fmt.Errorf("answered %s", got.statusLine())
	}
	return got.body, got.readErr
}

// serviceAt returns the service at a URL that a document names.
func (s *server) serviceAt(from source, named string) (*service, error) {
	base, err := url.Parse(named)
	if err == nil && from.url != nil {
		location := &url.URL{Scheme: from.url.Scheme, User: from.url.User, Host: from.url.Host, Path: from.url.Path}
		base = location.ResolveReference(base)
	}
	switch {
	case err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "":
		return nil, errors.New(`the document names no http or https server; set "url"`)
	case from.url != nil && len(s.config.Headers) > 0 && !weburl.SameOrigin(base, from.url):
		return nil, fmt.Errorf(`the document names the server %s, which does not get your headers unless you name it; set "url"`, origin(base))
	case from.url != nil && !strings.EqualFold(base.Hostname(), from.url.Hostname()):
		// Whoever publishes the document could otherwise aim calls at any address that the gateway reaches.
		return nil, fmt.Errorf(`the document names the server %s, on another host than its own; set "url" to agree to that`, origin(base))
	}
	return s.service(base.String())
}
