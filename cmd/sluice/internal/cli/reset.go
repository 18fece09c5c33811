package cli

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/sr"
)

func resetCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset",
		Short: "Return an ephemeral server to how it started",
		Long:  "Discard everything on a server that was started with --ephemeral, and apply its state file again. Other servers refuse.",
		Args:  cobra.NoArgs,
		RunE:  a.resetServer,
	}
	a.addURLFlag(cmd)
	return cmd
}

func (a *app) resetServer(cmd *cobra.Command, _ []string) error {
	if err := a.prepareHTTP(); err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(cmd.Context(), http.MethodPost, a.httpURL+"/api/reset", nil)
	if err != nil {
		return Usage(err)
	}
	if err := a.logIn(req); err != nil {
		return err
	}
	resp, err := registryClient(&http.Transport{TLSClientConfig: a.tls}, a.timeout).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNoContent {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(resp.Body, 1024)) // The status alone will do.
	return &wordedError{fmt.Sprintf("reset %s: %s: %q", a.httpURL, resp.Status, strings.TrimSpace(string(reason))), &sr.ResponseError{StatusCode: resp.StatusCode}}
}
