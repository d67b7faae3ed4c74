package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/control"
	"github.com/mcpgateway/mcp-gateway/internal/store"
	"github.com/mcpgateway/mcp-gateway/internal/weburl"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

const operatorHelp = `

It reaches the gateway that runs on this machine with the same --config, or the one at --url
with the admin key in GATEWAY_ADMIN_KEY.`

// operator runs admin operations on a gateway that is running.
type operator struct {
	path, dataDir, url string
	json               bool
}

// operatorCommand returns a command that acts on a running gateway, and the operator that holds its flags.
func operatorCommand(use, about string, args cobra.PositionalArgs) (*cobra.Command, *operator) {
	cmd := &cobra.Command{Use: use, Short: about, Long: about + "." + operatorHelp, Args: args}
	o := new(operator)
	flags := cmd.PersistentFlags()
	flags.StringVarP(&o.path, "config", "c", defaultConfig, "the running gateway's configuration `file`")
	flags.StringVar(&o.dataDir, "data-dir", "", "its data_dir, if the file cannot be read from here")
	flags.StringVar(&o.url, "url", "", "the `URL` of a remote gateway")
	flags.BoolVar(&o.json, "json", false, "print the result as JSON")
	return cmd, o
}

// run prints an operation's result with show, or as JSON.
func (o *operator) run(ctx context.Context, operation string, input map[string]any, show func(*wire.Value)) error {
	result, err := o.post(ctx, operation, input)
	if err != nil {
		return err
	}
	o.print(result, show)
	return nil
}

func (o *operator) print(result *wire.Value, show func(*wire.Value)) {
	if o.json {
		fmt.Println(result)
	} else {
		show(result)
	}
}

// post sends an operation to the admin API at --url, or else through the local control socket.
func (o *operator) post(ctx context.Context, operation string, input map[string]any) (*wire.Value, error) {
	client := &http.Client{
		Timeout:       time.Minute,
		CheckRedirect: weburl.NoRedirects,
	}
	header := http.Header{"Content-Type": {"application/json"}}
	base := "http://localhost"
	if o.url != "" {
		key := os.Getenv("GATEWAY_ADMIN_KEY")
		if key == "" {
			return nil, errors.New("--url needs the admin key in GATEWAY_ADMIN_KEY")
		}
		header.Set("Authorization", "Bearer "+key)
		base = strings.TrimSuffix(strings.TrimSuffix(o.url, "/"), "/mcp")
	} else {
		transport, err := o.controlTransport()
		if err != nil {
			return nil, err
		}
		client.Transport = transport
	}

	body := bytes.NewReader(wire.Marshal(input).Bytes())
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, base+"/admin/api/"+operation, body)
	if err != nil {
		return nil, errors.New("--url is not a URL")
	}
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // without the method and URL
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // A body that is cut short fails to parse.
	result, err := wire.Parse(text)
	if err != nil || response.StatusCode != http.StatusOK {
		message := printable(result.Get("error").Get("message").Text())
		return nil, errors.New(cmp.Or(message, "the answer, with "+response.Status+", is not a gateway's"))
	}
	return result, nil
}

// controlTransport dials the control socket of the gateway that runs with --config.
func (o *operator) controlTransport() (*http.Transport, error) {
	// The file is read only for its data_dir. That may fail, as it may need variables that only the gateway has.
	dataDir := o.dataDir
	cfg, _, loadErr := config.Load(o.path, config.Options{NoListener: true})
	if loadErr == nil {
		dataDir = cmp.Or(dataDir, cfg.DataDir)
	}
	path, err := filepath.Abs(o.path)
	if err != nil {
		return nil, err
	}
	dir, err := store.Dir(dataDir, path)
	if err != nil {
		return nil, err
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		c, err := control.Dial(ctx, dir, path)
		if errors.Is(err, control.ErrNotRunning) && loadErr != nil {
			// The cause is not wrapped, or main would print this as an error in the file.
			return nil, fmt.Errorf(
				"no gateway was found for %s; if that sets a data_dir, give --data-dir, since it cannot be read: %s",
				o.path, withHint(o.path, loadErr).Error())
		}
		return c, err
	}
	return &http.Transport{DialContext: dial}, nil
}

// whoAmI names the operator for the audit log.
func whoAmI() string {
	if me, err := user.Current(); err == nil {
		return me.Username
	}
	return ""
}
