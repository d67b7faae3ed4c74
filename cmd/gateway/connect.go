package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/config/clients"
	"github.com/mcpgateway/mcp-gateway/gateway/stored"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

func newConnect() *cobra.Command {
	known := strings.Join(clients.Names(), ", ")
	cmd := &cobra.Command{
		Use:       "connect CLIENT",
		Short:     "Print what connects a client to the gateway",
		Long:      "Print what connects a client to the gateway, with notes on standard error. It never holds a key.\n\nClients: " + known + ".",
		Example:   "  gateway connect cursor\n  gateway connect anthropic --url https://mcp.example.com --agent support",
		ValidArgs: clients.Names(),
	}
	var target clients.Target
	path := configFlag(cmd)
	cmd.Flags().StringVar(&target.URL, "url", "", "the gateway's `URL` (default: the file's public_url, or its listen address)")
	cmd.Flags().StringVar(&target.Agent, "agent", "", "connect to this agent's tools")
	cmd.Flags().StringVar(&target.Server, "server", "", "connect to this server alone, with its own names")
	cmd.Flags().BoolVar(&target.Admin, "admin", false, "connect to the admin MCP server")
	method := cmd.Flags().String("auth", "", "`login` or key (default: login if the file has auth.login)")
	asJSON := cmd.Flags().Bool("json", false, "print the text, its language and the notes as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New("name one client: " + known)
		}
		if !slices.Contains([]string{"", "login", "key"}, *method) {
			return fmt.Errorf("--auth must be login or key, not %q", *method)
		}
		readsConfig := target.URL == "" || cmd.Flags().Changed("config")
		if readsConfig {
			if err := completeTarget(cmd.Context(), &target, *path); err != nil {
				return err
			}
		}
		if *method != "" {
			target.Login = *method == "login"
		}
		target.Program, _ = os.Executable() // the snippet has a default
		snippet, err := clients.Connect(args[0], target)
		if !readsConfig && *method == "" {
			snippet.Notes = append(snippet.Notes,
				"If people sign in to this gateway, add --auth login: a key turns sign-in off.")
		}
		switch {
		case err != nil:
		case *asJSON:
			fmt.Println(wire.Marshal(snippet))
		default:
			fmt.Println(snippet.Text)
			fmt.Fprintln(os.Stderr, "\n"+strings.Join(snippet.Notes, "\n"))
		}
		return err
	}
	return cmd
}

// completeTarget adds what the configuration knows, and checks the names against it.
func completeTarget(ctx context.Context, t *clients.Target, path string) error {
	cfg, err := clients.Peek(path)
	if err != nil {
		return withHint(path, err)
	}
	if cfg, err = stored.Config(ctx, cfg); err != nil {
		return fmt.Errorf("cannot read the stored updates of %s, so give --url in its place: %w", path, err)
	}
	for flag, name := range map[string]string{"agent": t.Agent, "server": t.Server} {
		if names := namesIn(cfg)[flag]; name != "" && !slices.Contains(names, name) {
			return fmt.Errorf("%s has no %s %q; it has %q", path, flag, name, names)
		}
	}
	if t.Admin && cfg.Admin.Access == config.AccessNone {
		return fmt.Errorf("%s has the admin endpoints off; set admin.access to read or write", path)
	}
	t.Open = len(cfg.Tenants) == 0 && !t.Admin
	t.Login = cfg.Auth.Login != nil && (!t.Admin || cfg.Auth.Login.Provider.Admin.Set())
	if t.URL == "" {
		t.URL, err = clientURL(cfg)
	}
	return err
}

func clientURL(cfg *config.Config) (string, error) {
	if cfg.PublicURL != "" {
		return cfg.PublicURL + "/mcp", nil
	}
	if strings.HasSuffix(cfg.Listen, ":0") {
		return "", errors.New("the gateway picks its port when it starts; give its address with --url")
	}
	if cfg.TLS.CertFile != "" {
		return localURL("https", cfg.Listen), nil
	}
	return localURL("http", cfg.Listen), nil
}
