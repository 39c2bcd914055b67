package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

func newQuotaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "quota",
		Short: "Limit what users and client ids may use",
		Long: `Limit what users and client ids may use of each broker.

A client past its rate is slowed, and loses nothing. The name '` + client.DefaultName + `' stands for each
user or client id that has no quota of its own. Clients that have not logged in are the user ANONYMOUS.`,
		Example: `  echolog quota set --user alice --produce-rate 10MiB --consume-rate 20MiB
  echolog quota set --user '` + client.DefaultName + `' --connections 100
  echolog quota remove --user alice`,
	}
	conn := addConnectionFlags(cmd)
	return withSubcommands(cmd, newQuotaSetCommand(conn), newQuotaListCommand(conn), newQuotaRemoveCommand(conn))
}

func noteThrottleOnce(cmd *cobra.Command) func(time.Duration) {
	note := sync.OnceFunc(func() { notef(cmd, `slowed by a quota; "echolog quota list" shows it`) })
	return func(time.Duration) { note() }
}

// addQuotaSubjectFlags returns a function that reads them.
func addQuotaSubjectFlags(cmd *cobra.Command, conn *connection) func() client.QuotaSubject {
	user := addSubjectFlag(cmd, conn, "the user `NAME` that the quota is for")
	clientID := cmd.Flags().String("client-id", "", "the client `ID` that the quota is for; with --user, only that user's")
	cmd.MarkFlagsOneRequired("user", "client-id")
	return func() client.QuotaSubject { return client.QuotaSubject{User: *user, ClientID: *clientID} }
}

func newQuotaSetCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set",
		Short:   "Set limits of a quota, and keep its others",
		Example: "  echolog quota set --client-id backfill --produce-rate 5MiB",
		Args:    exactArgs(),
	}
	const remedy = "give bytes per second, such as 10MiB, or 0 for no limit"
	subject, flags := addQuotaSubjectFlags(cmd, conn), cmd.Flags()
	var limits client.Quota
	flags.Var(optionalSizeFlag{&limits.ProduceRate, remedy}, "produce-rate", "bytes per second into each broker; 0 removes the limit")
	flags.Var(optionalSizeFlag{&limits.ConsumeRate, remedy}, "consume-rate", "bytes per second out of each broker; 0 removes the limit")
	flags.Var(atLeast(0, &limits.Connections), "connections", "connections to each broker, of which a client needs about three; 0 removes the limit")
	cmd.MarkFlagsOneRequired("produce-rate", "consume-rate", "connections")
	given := func(flag string, value int64) *int64 {
		if !flags.Changed(flag) {
			return nil
		}
		return new(max(value, 0))
	}
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
		err := brokers.ChangeQuota(cmd.Context(), subject(), client.QuotaChange{
			ProduceRate: given("produce-rate", limits.ProduceRate), ConsumeRate: given("consume-rate", limits.ConsumeRate),
			Connections: given("connections", limits.Connections),
		})
		if err == nil {
			notef(cmd, "set the quota of %s", describeQuotaSubject(subject()))
		}
		return err
	})
	return cmd
}

func newQuotaRemoveCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove",
		Short:   "Remove a quota with all its limits",
		Example: "  echolog quota remove --client-id backfill",
		Args:    exactArgs(),
	}
	subject := addQuotaSubjectFlags(cmd, conn)
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
		quotas, err := brokers.Quotas(cmd.Context())
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(quotas, func(q client.Quota) bool { return q.QuotaSubject == subject() }) {
			return fmt.Errorf(`there is no quota of %s; "echolog quota list" shows them`, describeQuotaSubject(subject()))
		}
		var none int64
		if err = brokers.ChangeQuota(cmd.Context(), subject(), client.QuotaChange{ProduceRate: &none, ConsumeRate: &none, Connections: &none}); err == nil {
			notef(cmd, "removed the quota of %s", describeQuotaSubject(subject()))
		}
		return err
	})
	return cmd
}

func describeQuotaSubject(subject client.QuotaSubject) string {
	switch {
	case subject.ClientID == "":
		return fmt.Sprintf("user %q", subject.User)
	case subject.User == "":
		return fmt.Sprintf("client id %q", subject.ClientID)
	}
	return fmt.Sprintf("user %q with client id %q", subject.User, subject.ClientID)
}

func newQuotaListCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the quotas",
		Example: "  echolog quota list --json",
		Args:    exactArgs(),
	}
	output := addJSONFlag(cmd)
	user := addSubjectFlag(cmd, conn, "only the quotas of the user `NAME`")
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
		quotas, err := brokers.Quotas(cmd.Context())
		if err != nil {
			return err
		}
		list := quotaList{}
		for _, q := range quotas {
			if *user == "" || q.User == *user {
				list = append(list, quotaRow{q.User, q.ClientID, q.ProduceRate, q.ConsumeRate, q.Connections})
			}
		}
		return output.print(cmd, list)
	})
	return cmd
}

type quotaRow struct {
	User        string `json:"user,omitempty"`
	ClientID    string `json:"client_id,omitempty"`
	ProduceRate int64  `json:"produce_rate,omitempty"`
	ConsumeRate int64  `json:"consume_rate,omitempty"`
	Connections int64  `json:"connections,omitempty"`
}

type quotaList []quotaRow

func (l quotaList) fill(t table) {
	cell := func(limit int64, text string) string {
		if limit == 0 {
			return "-"
		}
		return text
	}
	t.row("USER", "CLIENT ID", "PRODUCE", "CONSUME", "CONNECTIONS")
	for _, q := range l {
		t.row(cmp.Or(q.User, "-"), cmp.Or(q.ClientID, "-"), cell(q.ProduceRate, formatBytes(q.ProduceRate)+"/s"),
			cell(q.ConsumeRate, formatBytes(q.ConsumeRate)+"/s"), cell(q.Connections, strconv.FormatInt(q.Connections, 10)))
	}
}
