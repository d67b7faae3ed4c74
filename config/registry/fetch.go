package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/mcpgateway/mcp-gateway/internal/weburl"
)

// Official is the address of the official MCP registry.
const Official = "https://registry.modelcontextprotocol.io"

const (
	maxDocument  = 1 << 20
	fetchTimeout = 30 * time.Second
	maxRedirects = 5
)

var (
	// registryName matches NAMESPACE/NAME, and @VERSION after it.
	registryName = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9.-]*/[\w.-]+)(?:@(.+))?$`)
	// documentURL matches the URL of a JSON file, or of one version of a server in a registry.
	documentURL = regexp.MustCompile(`^[^?#]*(\.json|/v[\d.]+/servers/[^?#]+/versions/[^/?#]+)($|[?#])`)
	httpURL     = regexp.MustCompile(`(?i)^https?://`)

	errNotFound = errors.New("404 Not Found")
)

// IsServerURL reports whether source is the URL of an MCP server, and not that of its description.
func IsServerURL(source string) bool {
	return httpURL.MatchString(source) && !documentURL.MatchString(source)
}

// Find returns the server.json that source names: a URL, a file, or a name in the registry at base.
func Find(ctx context.Context, source, base string) (*Server, error) {
	if httpURL.MatchString(source) {
		return fetch(ctx, source)
	}
	info, err := os.Stat(source)
	if err == nil && !info.IsDir() || strings.HasSuffix(source, ".json") {
		return readFile(source)
	}
	m := registryName.FindStringSubmatch(source)
	if m == nil {
		return nil, fmt.Errorf(
			"%q is no http or https URL, no file, and no registry name such as io.github.ada/weather", source)
	}
	return lookUp(ctx, base, m[1], cmp.Or(m[2], "latest"))
}

func lookUp(ctx context.Context, base, name, version string) (*Server, error) {
	if !httpURL.MatchString(base) {
		return nil, errors.New("the registry must be an http or https URL")
	}
	base = strings.TrimSuffix(strings.TrimRight(base, "/"), "/v0.1")
	// The API wants the "+" of a version escaped too.
	escaped := strings.ReplaceAll(url.PathEscape(version), "+", "%2B")
	server, err := fetch(ctx, base+"/v0.1/servers/"+url.PathEscape(name)+"/versions/"+escaped)
	if errors.Is(err, errNotFound) {
		return nil, fmt.Errorf("the registry has no %s@%s; check the name and the version (%w)", name, version, err)
	}
	if err != nil {
		return nil, err
	}
	if !strings.EqualFold(server.Name, name) || version != "latest" && server.Version != version {
		return nil, fmt.Errorf("the registry was asked for %s@%s, and answered with %.200q",
			name, version, server.Name+"@"+server.Version)
	}
	return server, nil
}

func readFile(path string) (*Server, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	server, err := read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return server, nil
}

func fetch(ctx context.Context, address string) (*Server, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	client := http.Client{Timeout: fetchTimeout, CheckRedirect: weburl.FollowRedirects(maxRedirects)}
	answer, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	server, err := readAnswer(answer)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", request.URL.Redacted(), err)
	}
	return server, nil
}

func readAnswer(answer *http.Response) (*Server, error) {
	switch answer.StatusCode {
	case http.StatusOK:
		return read(answer.Body)
	case http.StatusNotFound:
		return nil, errNotFound
	}
	return nil, fmt.Errorf("%d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
}

func read(from io.Reader) (*Server, error) {
	data, err := io.ReadAll(io.LimitReader(from, maxDocument+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxDocument {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxDocument>>20)
	}
	return Parse(data)
}
