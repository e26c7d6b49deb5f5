/* Works out from its first rows how an edge list is written. */
#ifndef WARPQ_SERVER_FORMATS_EDGE_SURVEY_H
#define WARPQ_SERVER_FORMATS_EDGE_SURVEY_H

#include "server/formats/edge_line.h"
#include "server/formats/reader.h"

struct edge_survey {
    struct edge_form form;
    bool weighted;
    struct tally unsure; /* The first row, if it is taken for an edge and has no number. */
};

/* Release it after an error too. */
enum status edge_survey(struct reading *reading, struct edge_survey *survey, struct error *err);
void edge_survey_release(struct edge_survey *survey);

#endif
