// Package core is the pack of small general tools: the time, the log, a web page and mail.
package core

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/upstream"
	"github.com/mcpgateway/mcp-gateway/upstream/tool"
)

const maxLogMessage = 8 << 10

// Tools returns the pack's tools. httpGet and sendEmail are among them only if cfg says where they may reach.
func Tools(cfg config.Pack, log *slog.Logger) ([]upstream.Offer, error) {
	tools := []upstream.Offer{
		tool.Must(tool.Spec{Name: "now", Description: "Get the current date and time.", ReadOnly: true}, now),
		tool.Must(tool.Spec{
			Name: "print", Description: "Return a message as it is, and note its first 8 KiB in the gateway's log.", ReadOnly: true,
		}, printTo(log)),
		tool.Must(tool.Spec{
			Name: "log", Description: "Write a message of up to 8 KiB to the gateway's log.", Harmless: true,
		}, logTo(log)),
	}
	if len(cfg.AllowedHosts) > 0 {
		tools = append(tools, NewFetcher(cfg).tool())
	}
	if cfg.SMTP.Host != "" && len(cfg.AllowedRecipients) > 0 {
		m, err := newMailer(cfg)
		if err != nil {
			return nil, err
		}
		tools = append(tools, m.tool())
	}
	return tools, nil
}

type nowInput struct {
	Timezone string `json:"timezone,omitempty" jsonschema:"an IANA name such as Europe/Paris; default: UTC"`
}

type moment struct {
	Time     string `json:"time" jsonschema:"in RFC 3339"`
	Timezone string `json:"timezone"`
	Weekday  string `json:"weekday"`
	Unix     int64  `json:"unix" jsonschema:"seconds since 1970"`
}

func now(_ context.Context, _ *upstream.Call, in nowInput) (moment, error) {
	zone, err := time.LoadLocation(in.Timezone)
	if err != nil {
		return moment{}, fmt.Errorf("%.64q is not a time zone; use an IANA name such as Europe/Paris", in.Timezone)
	}
	t := time.Now().In(zone)
	return moment{t.Format(time.RFC3339), zone.String(), t.Weekday().String(), t.Unix()}, nil
}

type messageInput struct {
	Message string `json:"message"`
}

// printTo leaves standard output alone, since that may carry the protocol.
func printTo(log *slog.Logger) tool.Func[messageInput, string] {
	return func(ctx context.Context, call *upstream.Call, in messageInput) (string, error) {
		text := clip.Bytes(in.Message, maxLogMessage)
		log.InfoContext(ctx, "a caller printed a message", "tenant", call.Client.Tenant, "text", text)
		return in.Message, nil
	}
}

type logInput struct {
	messageInput
	Level string `json:"level,omitempty" jsonschema:"debug, info (the default), warn or error"`
}

var levels = map[string]slog.Level{
	"debug": slog.LevelDebug, "": slog.LevelInfo, "info": slog.LevelInfo,
	"warn": slog.LevelWarn, "error": slog.LevelError,
}

func logTo(log *slog.Logger) tool.Func[logInput, string] {
	return func(ctx context.Context, call *upstream.Call, in logInput) (string, error) {
		level, known := levels[in.Level]
		switch {
		case !known:
			return "", fmt.Errorf("%.20q is not a level; use debug, info, warn or error", in.Level)
		case len(in.Message) > maxLogMessage:
			return "", fmt.Errorf("the message is over the limit of %d bytes", maxLogMessage)
		case !log.Enabled(ctx, level):
			return "Not logged: the gateway's log leaves out this level.", nil
		}
		// As an attribute, the text cannot pass for a line of the gateway's own.
		log.Log(ctx, level, "a caller logged a message", "tenant", call.Client.Tenant, "text", in.Message)
		return "Logged.", nil
	}
}
