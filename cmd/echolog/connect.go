package main

import (
	"cmp"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

const (
	defaultBrokerAddress = "127.0.0.1:9092"
	defaultTimeout       = 30 * time.Second
)

// connection holds the flags that every client command takes.
type connection struct {
	names   flagNames
	given   profile
	context string
	timeout time.Duration
	// defaultUser logs in if there is a password and no user.
	defaultUser string
	// resolved is kept, so that a command which dials again does not ask for the password again.
	resolved *client.Config
}

// addConnectionFlags gives --brokers, --timeout, and the flags of TLS and logging in to cmd and its subcommands.
func addConnectionFlags(cmd *cobra.Command) *connection {
	c := addPrefixedConnectionFlags(cmd, "")
	cmd.PersistentFlags().Var(durationFlag{&c.timeout}, "timeout", "how long work may wait without progress; 0 is for ever")
	return c
}

// addPrefixedConnectionFlags is for a second cluster. With "from" its flags are --from, --from-user and so on,
// and its password is $ECHOLOG_FROM_PASSWORD. It has no default address, and ignores the current context.
func addPrefixedConnectionFlags(cmd *cobra.Command, prefix string) *connection {
	c := &connection{names: flagNames(prefix), timeout: defaultTimeout}
	flags := cmd.PersistentFlags()
	c.given.addFlags(flags, c.names)
	flags.StringVar(&c.context, c.names.flag("context"), "", "take these flags from the context `NAME`, or $"+c.names.variable("context"))
	return c
}

// settings merges the flags, the variables and the context, in that order.
func (c *connection) settings() (profile, error) {
	merged := c.given
	// A context named on the command line must not be led to another cluster by a forgotten variable.
	if c.context == "" {
		merged = merged.over(profile{Brokers: c.names.getenv("brokers"), User: c.names.getenv("user")})
	}
	name := cmp.Or(c.context, c.names.getenv("context"))
	if name == "" && c.names != "" {
		return merged, nil
	}
	saved, err := loadContext(name)
	if os.Getenv(c.names.variable("password")) != "" {
		saved.PasswordFile = ""
	}
	return merged.over(saved), err
}

// config returns all that is needed to reach the cluster. It reads files, and may ask for a password.
func (c *connection) config(cmd *cobra.Command) (config client.Config, err error) {
	if c.resolved != nil {
		return *c.resolved, nil
	}
	settings, err := c.settings()
	if err != nil {
		return config, err
	}
	if c.names == "" {
		settings.Brokers = cmp.Or(settings.Brokers, defaultBrokerAddress)
	}
	config = client.Config{ClientID: "echolog-" + cmd.Name(), Timeout: c.timeout, OnThrottle: noteThrottleOnce(cmd)}
	if config.Brokers, err = settings.addresses(c.names); err != nil {
		return config, err
	}
	if config.TLS, err = settings.tlsConfig(c.names); err != nil {
		return config, err
	}
	if err := c.addCredentials(cmd, settings, &config); err != nil {
		return config, err
	}
	c.resolved = &config
	return config, nil
}

func (p profile) addresses(names flagNames) ([]string, error) {
	addresses := strings.Split(p.Brokers, ",")
	for i := range addresses {
		addresses[i] = strings.TrimPrefix(strings.TrimSpace(addresses[i]), tlsScheme)
		if _, port, err := net.SplitHostPort(addresses[i]); err != nil || port == "" {
			return nil, usageErrorf("--%s: %q is not HOST:PORT, such as %s", names.flag("brokers"), addresses[i], defaultBrokerAddress)
		}
	}
	return addresses, nil
}

func (c *connection) dial(cmd *cobra.Command) (*client.Client, error) {
	config, err := c.config(cmd)
	if err != nil {
		return nil, err
	}
	return client.Dial(cmd.Context(), config)
}

// run makes a command's RunE of work, which gets a connected client.
func (c *connection) run(work func(cmd *cobra.Command, brokers *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		brokers, err := c.dial(cmd)
		if err != nil {
			return err
		}
		defer brokers.Close()
		return work(cmd, brokers, args)
	}
}
