"""One effect and many possible causes: the theory, and the engines that sum over its causes."""
