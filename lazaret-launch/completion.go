package main

import (
	"os"

	"github.com/spf13/cobra"
)

func completionCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a shell's completion script",
		Example: `  source <(lazaret-launch completion bash)
  lazaret-launch completion zsh > "${fpath[1]}/_lazaret-launch"
  lazaret-launch completion fish | source`,
		ValidArgs: []string{"bash", "zsh", "fish"},
		Args:      cobra.MatchAll(operands(1, 1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch args[0] {
			case "zsh":
				return cmd.Root().GenZshCompletion(os.Stdout)
			case "fish":
				return cmd.Root().GenFishCompletion(os.Stdout, true)
			}
			return cmd.Root().GenBashCompletionV2(os.Stdout, true)
		},
	}
}
