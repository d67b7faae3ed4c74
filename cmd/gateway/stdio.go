package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway"
	"github.com/mcpgateway/mcp-gateway/internal/socket"
)

// bridged is the name of the remote gateway in a bridge's configuration.
const bridged = "gateway"

func newStdio() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stdio",
		Short: "Serve one client on standard input and output",
		Long: `Serve one client on standard input and output, as desktop apps and IDEs expect.

With --url, bridge to a remote gateway instead. Its key is read from GATEWAY_KEY.`,
		Args: noArguments,
	}
	path := configFlag(cmd)
	var as gateway.Local
	flags := cmd.Flags()
	flags.StringVar(&as.Server, "server", "", "serve this server alone, with its own names (default $MCP_SERVER_NAME)")
	scopeFlags(cmd, &as)
	flags.StringVar(&as.Tenant, "tenant", "", "apply this tenant's policy; needed if there are several")
	remote := flags.String("url", "", "bridge to the gateway at this `URL`")
	for _, local := range []string{"config", "tenant", "agent", "code-mode"} {
		cmd.MarkFlagsMutuallyExclusive("url", local)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		as.Server = cmp.Or(as.Server, os.Getenv("MCP_SERVER_NAME"))
		if flags.Changed("url") {
			return serveBridge(cmd.Context(), *remote, as.Server)
		}
		return serveLocal(cmd.Context(), *path, as)
	}
	return cmd
}

// serveLocal serves the servers of a configuration file on stdio.
func serveLocal(ctx context.Context, path string, as gateway.Local) error {
	cfg, err := load(path, config.Options{NoListener: true})
	if err != nil {
		return err
	}
	as.Tenant, err = chooseTenant(cfg, as.Tenant)
	if err != nil {
		return err
	}
	g, err := startLocal(cfg, as.Server)
	if err != nil {
		return err
	}
	defer g.Close()
	listenForCommands(g, newLogger(cfg.Log))
	return serveStdio(ctx, g, as)
}

// serveBridge serves a remote gateway, or one of its servers, on stdio.
func serveBridge(ctx context.Context, address, server string) error {
	cfg, err := bridgeConfig(address, server)
	if err != nil {
		return err
	}
	g, err := startLocal(cfg, bridged)
	if err != nil {
		return err
	}
	defer g.Close()
	if err := checkBridge(ctx, g); err != nil {
		return err
	}
	return serveStdio(ctx, g, gateway.Local{Server: bridged})
}

func serveStdio(ctx context.Context, g *gateway.Gateway, as gateway.Local) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP) // Here it means that the terminal has closed.
	defer stop()
	socket.WidenPipe(os.Stdin)
	socket.WidenPipe(os.Stdout)
	return g.ServeStdio(ctx, as, os.Stdin, os.Stdout)
}

// chooseTenant makes sure that, if the file has tenants, the client is under one of their policies.
func chooseTenant(cfg *config.Config, named string) (string, error) {
	switch {
	case named != "" || len(cfg.Tenants) == 0:
		return named, nil
	case len(cfg.Tenants) == 1:
		return cfg.Tenants[0].Name, nil
	}
	return "", errors.New("the configuration has several tenants; choose one with --tenant")
}

// checkBridge fails on a refusal that waiting will not cure, which a client would
// otherwise see only as an empty list. A gateway that is merely down is retried.
func checkBridge(ctx context.Context, g *gateway.Gateway) error {
	g.WaitReady(ctx)
	switch status := g.Servers()[0].HTTPStatus; status {
	case http.StatusUnauthorized:
		return errors.New("the gateway at --url refused the key (HTTP 401); set GATEWAY_KEY to a valid one")
	case http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed:
		return fmt.Errorf(
			"the gateway at --url answered HTTP %d; check the URL, which usually ends in /mcp, and --server", status)
	}
	return nil
}

// bridgeConfig makes a remote gateway the one server, so that a bridge is an ordinary gateway.
func bridgeConfig(address, server string) (*config.Config, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("--url must be an http or https URL, such as https://mcp.example.com/mcp")
	}
	if server != "" {
		query := u.Query()
		query.Set("server", server)
		u.RawQuery = query.Encode()
		address = u.String()
	}
	remote := map[string]any{
		"url":    config.Literal(address),
		"prefix": "",
		// The remote gateway enforces its own timeouts and pins.
		"timeout": "24h",
		"pin":     "off",
	}
	if os.Getenv("GATEWAY_KEY") != "" {
		remote["headers"] = map[string]string{"Authorization": "Bearer ${GATEWAY_KEY}"}
	}
	text, err := json.Marshal(map[string]any{"mcpServers": map[string]any{bridged: remote}})
	if err != nil {
		return nil, err
	}
	cfg, warnings, err := config.Parse("--url", text, config.Options{NoListener: true})
	printWarnings(warnings)
	return cfg, err
}
