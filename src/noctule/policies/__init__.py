"""Who starts where: queues, orders, predictors and placement."""
