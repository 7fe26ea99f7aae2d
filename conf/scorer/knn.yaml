_target_: pipeline.detection.scorers.neighbours.NearestNeighbours
# An audit and the classifier table each have a number of their own.
neighbours: ${oc.select:stage.neighbours,${oc.select:stage.settings.neighbours,5}}
