package main

import (
	"log/slog"
	"os"
	"os/signal"
	"reflect"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/internal/heap"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: "Run the server until SIGINT or SIGTERM. SIGHUP reloads the certificates and the log level.\n\n" +
			"With --ephemeral or port 0, it prints its addresses as one line of JSON once it is ready.\n" +
			"Flags beat SLUICE_* variables, which beat the config file.",
		Args: cobra.NoArgs,
	}
	load := addConfigFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// A SIGHUP that comes during recovery waits here until the server is up.
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		cfg, err := load()
		if err != nil {
			warnOfNearMisses(&cfg)
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		go heap.ManageLimit(ctx)
		log := newServerLog(cfg.Log)
		for _, warning := range nearMisses(&cfg) {
			log.Warn(warning)
		}
		server, err := gateway.StartContext(ctx, cfg, log.Logger)
		if err != nil && cfg.Bucket.URL != "" && ctx.Err() != nil {
			log.Info("stopped while waiting for the bucket")
			return nil
		} else if err != nil {
			return err
		}
		if err := announce(os.Stdout, &cfg, server); err != nil {
			log.Warn("could not write the addresses to standard output", "error", err)
		}
		for ctx.Err() == nil {
			select {
			case <-server.Done():
				return server.Close()
			case <-hangups:
				server.ReloadCertificates()
				log.reloadLevel(cfg, load)
			case <-ctx.Done():
			}
		}
		stop() // A second signal ends the process at once.
		log.Info("stopping")
		if err := server.Close(); err != nil {
			return err
		}
		log.Info("stopped")
		return nil
	}
	return cmd
}

// serverLog is a logger whose level can change.
type serverLog struct {
	*slog.Logger
	level slog.LevelVar
}

// newServerLog takes settings that have been validated.
func newServerLog(c config.Log) *serverLog {
	l := new(serverLog)
	_ = l.level.UnmarshalText([]byte(c.Level))
	opts := &slog.HandlerOptions{Level: &l.level}
	if strings.EqualFold(c.Format, "json") {
		l.Logger = slog.New(slog.NewJSONHandler(os.Stderr, opts))
	} else {
		l.Logger = slog.New(slog.NewTextHandler(os.Stderr, opts))
	}
	return l
}

// reloadLevel loads the settings again, and takes the level from them.
func (l *serverLog) reloadLevel(running config.Config, load func() (config.Config, error)) {
	next, err := load()
	if err != nil {
		l.Error("cannot reload the settings; the log level stays as it is", "error", err)
		return
	}
	_ = l.level.UnmarshalText([]byte(next.Log.Level)) // load has validated it.
	l.Info("reloaded", "log_level", next.Log.Level)
	running.Log.Level = next.Log.Level
	if !reflect.DeepEqual(running, next) {
		l.Warn("settings other than log.level have changed, and take effect only at a restart")
	}
}
