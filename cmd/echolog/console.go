package main

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/internal/build"
	"github.com/echolog/echolog/internal/console"
)

type consoleOptions struct {
	listen                      string
	hosts                       []string
	readOnly, allowRemoteWrites bool
}

func newConsoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Serve a web page that shows and manages the cluster",
		Long: `Serve a web page with the brokers, topics, records, groups, moves and mirrors of a cluster.

The page has no login of its own: whoever can open it has the rights of this command's user.
So it listens on loopback. To use it from another machine, run it there or forward its port.`,
		Example: `  echolog console
  echolog console --context production --read-only --listen 127.0.0.1:8081`,
		Args: exactArgs(),
	}
	var options consoleOptions
	conn, flags := addConnectionFlags(cmd), cmd.Flags()
	flags.StringVar(&options.listen, "listen", "127.0.0.1:8080", "`HOST:PORT` for browsers; port 0 picks a free one")
	flags.BoolVar(&options.readOnly, "read-only", false, "refuse every change")
	flags.BoolVar(&options.allowRemoteWrites, "allow-remote-writes", false, "allow changes although --listen is not on loopback")
	flags.StringSliceVar(&options.hosts, "allow-host", nil, "a further host `NAME` by which browsers reach it, such as a proxy's")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return options.serve(cmd, conn) }
	return cmd
}

func (o *consoleOptions) serve(cmd *cobra.Command, conn *connection) error {
	host, port, _ := net.SplitHostPort(o.listen)
	address, err := net.ResolveTCPAddr("tcp", o.listen)
	if err != nil || port == "" {
		return usageErrorf("--listen: %q is not a HOST:PORT of this machine, such as 127.0.0.1:8080", o.listen)
	}
	warning, err := o.checkExposure(address.IP)
	if err != nil {
		return err
	}
	config, err := conn.config(cmd)
	if err != nil {
		return err
	}
	brokers, err := conn.dial(cmd)
	if err != nil {
		return err
	}
	defer brokers.Close()
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	if warning != "" {
		notef(cmd, "warning: %s", warning)
	}
	bound := listener.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		bound = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: bound.Port}
	}
	notef(cmd, "the console is at http://%s/", bound)
	return console.Serve(cmd.Context(), listener, console.Config{
		Client: brokers, User: config.User, Version: build.Version(), ReadOnly: o.readOnly, Hosts: append(o.hosts, host),
	})
}

// checkExposure has a warning or a refusal for an address that other machines can reach.
func (o *consoleOptions) checkExposure(ip net.IP) (warning string, err error) {
	switch {
	case ip.IsLoopback():
		return "", nil
	case o.readOnly:
		return fmt.Sprintf("the console has no login and no TLS, so anyone who can reach %s can read all that its user can", o.listen), nil
	case o.allowRemoteWrites:
		return fmt.Sprintf("the console has no login and no TLS, so anyone who can reach %s can read and change all that its user can", o.listen), nil
	}
	return "", usageErrorf("--listen: %s is not on loopback, and the console has no login, so anyone who can reach it could change the cluster.\n"+
		"Add --read-only, or forward the port with ssh. If only a proxy with a login can reach it, add --allow-remote-writes", o.listen)
}
