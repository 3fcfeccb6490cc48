-- The value of the parameter `model`, as an identifier.
CREATE OR REPLACE MACRO markov_model_table(model) AS
    if(
        model IS NULL OR typeof(model) <> 'VARCHAR',
        error('model must name a table or a file that fit made, as in model := ''model''.'),
        markov_table(model)
    );
