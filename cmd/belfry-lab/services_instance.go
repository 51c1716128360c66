package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
)

// instanceCommand is a service that knows nothing of Belfry, in a process that can be killed. It returns each request, after a while.
func instanceCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "instance", Hidden: true, Args: cobra.NoArgs}
	takes := cmd.Flags().Duration("takes", 0, "")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		context.AfterFunc(cmd.Context(), func() { _ = listener.Close() })
		fmt.Fprintf(cmd.OutOrStdout(), "http://%s/\n", listener.Addr())
		return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			doc, _ := io.ReadAll(r.Body) // or the caller sees that it differs
			time.Sleep(*takes)
			w.Header().Set("Content-Type", "text/xml")
			_, _ = w.Write(doc)
		}))
	}
	return cmd
}

// instance is one of those processes.
type instance struct {
	url string
	cmd *exec.Cmd
}

func startInstance(ctx context.Context, takes time.Duration) (*instance, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self, "instance", "--takes", takes.String())
	cmd.SysProcAttr = rig.DieWithParent()
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	url, err := bufio.NewReader(out).ReadString('\n')
	return &instance{strings.TrimSpace(url), cmd}, err
}

func (i *instance) kill() {
	_ = i.cmd.Process.Kill() // it fails only if it has ended
	_ = i.cmd.Wait()
}

// echo makes one call of 1 KiB, checks the reply, and returns the instance that the broker names.
func echo(ctx context.Context, url string, number int) (string, error) {
	doc := fmt.Appendf(nil, `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><echo xmlns="urn:lab">%0900d</echo></s:Body></s:Envelope>`, number)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(doc))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "text/xml")
	response, err := plainClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && !bytes.Equal(reply, doc) {
		err = fmt.Errorf("a call was answered with %s: %.1000s", response.Status, reply)
	}
	return response.Header.Get("Belfry-Instance"), err
}
