module github.com/belfry-mq/belfry/cmd/belfry-lab

go 1.26.0

require (
	github.com/belfry-mq/belfry v0.0.0
	github.com/spf13/cobra v1.10.2
)

require (
	github.com/inconshreveable/mousetrap v1.1.0 // indirect
	github.com/spf13/pflag v1.0.9 // indirect
	golang.org/x/text v0.44.0 // indirect
)

replace github.com/belfry-mq/belfry => ../..
