package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/internal/certs"
)

func newCertsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "certs DIR",
		Short: "Make a CA and TLS certificates for a small cluster",
		Long: `Make a CA and TLS certificates for a small cluster, and list the files written.

DIR gets ca.pem and ca-key.pem, unless it has them. Each certificate NAME.pem has
its key in NAME-key.pem. Run it again to add a certificate or to renew one: the CA stays.

Give everybody ca.pem. Keep ca-key.pem off the brokers.`,
		Example: `  echolog certs tls --host localhost --host 127.0.0.1
  echolog certs tls --broker 1=broker1 --broker 2=broker2 --broker 3=broker3,10.0.0.3
  echolog certs tls --zookeeper zk1,zk2,zk3 --client alice`,
		Args: exactArgs("DIR"),
	}
	order := certs.Order{Validity: certs.DefaultValidity}
	var brokers []string
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&order.Hosts, "host", nil, "`NAME_OR_IP` for broker.pem, which serves any broker on these hosts; repeat it for more")
	flags.StringArrayVar(&brokers, "broker", nil, "`ID=HOST,...` for broker-ID.pem, which serves only that broker; repeat it for more")
	flags.StringSliceVar(&order.ZooKeeper, "zookeeper", nil, "`HOST,...` for zookeeper.pem")
	flags.StringArrayVar(&order.Users, "client", nil, "`USER` for client-USER.pem; repeat it for more")
	flags.Var(durationFlag{&order.Validity}, "valid-for", "how long the certificates last")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if order.Brokers, err = parseBrokerHosts(brokers); err == nil {
			err = order.Check()
		}
		switch {
		case err != nil:
			return usageError{err}
		case args[0] == "":
			return usageErrorf("DIR is empty; name a directory")
		case order.Validity <= 0:
			return usageErrorf("--valid-for must be above 0")
		case len(order.Hosts)+len(order.Brokers)+len(order.ZooKeeper)+len(order.Users) == 0:
			return usageErrorf("no certificate is asked for; give --host, --broker, --zookeeper or --client")
		}
		written, err := certs.Write(args[0], order)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(written, "\n"))
		return err
	}
	return cmd
}

func parseBrokerHosts(values []string) (map[int32][]string, error) {
	hosts := make(map[int32][]string)
	for _, value := range values {
		digits, list, found := strings.Cut(value, "=")
		id, err := strconv.ParseInt(digits, 10, 32)
		if !found || err != nil || id < 1 {
			return nil, fmt.Errorf("--broker %.64q: write ID=HOST, such as 1=broker1.example.com", value)
		}
		hosts[int32(id)] = append(hosts[int32(id)], strings.Split(list, ",")...)
	}
	return hosts, nil
}
