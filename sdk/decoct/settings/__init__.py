"""The parts of a job spec. A field's default is its published value for CIFAR-10 at ipc 10."""
